// Mimir's plugin for OpenCode. `mimir-tui setup opencode` writes this file, and replaces any edit.
// It reports what each session does, and lets you answer OpenCode's permission prompts from Mimir.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { text as readText } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";

const [program, ...programArguments]: [string, ...string[]] = ["mimir-tui", "hook", "opencode"];

type Arguments = Record<string, unknown>;

/** What Mimir is told. `mimir-tui hook opencode` reads it. */
interface Report {
  kind: string;
  id?: string;
  text?: string;
  tool?: string;
  call?: string;
  input?: Arguments;
  failed?: boolean;
}

interface Call {
  tool: string;
  input: Arguments;
}

interface Ruling {
  outcome: "allow" | "deny" | "ask_there";
  message?: string;
}

/** The parts of OpenCode's plugin interface that this file uses. */
interface Part {
  id: string;
  sessionID: string;
  messageID: string;
  type: string;
  text?: string;
  synthetic?: boolean;
  time?: { end?: number };
  callID?: string;
  tool?: string;
  state?: { status: string; input?: Arguments; output?: string; error?: string };
}

interface Properties {
  id?: string;
  sessionID?: string;
  requestID?: string;
  info?: { id: string; parentID?: string };
  part?: Part;
  status?: { type: string };
  error?: { name: string; data?: { message?: string } };
  permission?: string;
  patterns?: string[];
  questions?: unknown[];
  tool?: { callID: string };
}

interface Client {
  postSessionIdPermissionsPermissionId(request: {
    path: { id: string; permissionID: string };
    body: { response: "once" | "reject" };
  }): Promise<unknown>;
}

interface Hooks {
  dispose(): Promise<void>;
  event(input: { event: { type: string; properties?: Properties } }): Promise<void>;
  "chat.message"(input: { sessionID: string }, output: { parts: Part[] }): Promise<void>;
  "tool.execute.before"(input: { tool: string; sessionID: string; callID: string }, output: { args: Arguments }): Promise<void>;
}

/** OpenCode asks these on top of a tool's own permission, so a rule for the tool must not answer them. */
const extraPermissions = ["external_directory", "doom_loop"];

/** The most that is sent of what a tool returned. Mimir keeps less still. */
const maxResultLength = 1_000_000;

/** How long a prompt waits for news from memory. Later news goes with the next prompt. */
const newsWaitMs = 1_500;

/** How the prompt of `mimir-tui sessions continue` begins. Mimir answers its report with a recovery brief. */
const handoverStart = /^\s*Take over the work of session /;

class Reporter {
  /** What memory has had to say to each session that its model has not been given yet. */
  private readonly news = new Map<string, string>();
  /** The parent of each subagent's session. */
  private readonly parents = new Map<string, string>();
  /** Whether each session that has been reported is in a turn. */
  private readonly busy = new Map<string, boolean>();
  /** The calls that have not ended, by their ids. */
  private readonly calls = new Map<string, Call>();
  /** The open prompts, each with the hook that waits for Mimir's answer. */
  private readonly prompts = new Map<string, { call: Call; hook: ChildProcess }>();
  private lastTime = 0;

  constructor(
    private readonly client: Client,
    private readonly folder: string,
  ) {}

  handle(type: string, properties: Properties): void {
    const { sessionID = "", info, part, error } = properties;
    if (info?.parentID && type.startsWith("session.")) {
      this.parents.set(info.id, info.parentID);
    } else if (type === "message.part.updated" && part) {
      this.reportPart(part);
    } else if (type === "session.status" && properties.status) {
      this.reportStatus(sessionID, properties.status.type !== "idle");
    } else if (type === "session.error" && sessionID) {
      const wasAborted = error?.name === "MessageAbortedError";
      this.report(sessionID, wasAborted ? { kind: "interrupt" } : { kind: "failure", text: error?.data?.message ?? error?.name });
    } else if (type === "permission.asked" || type === "question.asked") {
      this.ask(sessionID, properties);
    } else if (type === "permission.replied" || type === "question.replied" || type === "question.rejected") {
      this.closePrompt(sessionID, properties.requestID ?? "");
    }
  }

  /** A prompt in one session shows that the user has left the idle ones. */
  async reportPrompt(session: string, parts: Part[]): Promise<void> {
    if (this.parents.has(session)) {
      return;
    }
    void this.endSessions((other) => other !== session && !this.busy.get(other));
    this.busy.set(session, true);
    const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
    const text = typed.map((part) => part.text).join("\n");
    const hook = this.run({ event: { ...this.origin(session), session, kind: "prompt", text, takes_context: true } });
    const collected = this.collectNews(session, hook);
    await (handoverStart.test(text) ? collected : Promise.race([collected, delay(newsWaitMs, undefined, { ref: false })]));
    this.addNews(session, parts);
  }

  private async collectNews(session: string, hook: ChildProcess): Promise<void> {
    const printed = hook.stdout ? await readText(hook.stdout).catch(() => "") : "";
    this.news.set(session, `${this.news.get(session) ?? ""}\n\n${printed}`.trim());
  }

  /** Adds a brief, the recall for a new session, or corrections to a prompt. OpenCode sorts the parts by their ids. */
  private addNews(session: string, parts: Part[]): void {
    const text = this.news.get(session);
    const last = parts.at(-1);
    if (text && last) {
      this.news.delete(session);
      parts.push({ id: `${last.id}m`, sessionID: session, messageID: last.messageID, type: "text", text, synthetic: true });
    }
  }

  reportCall(session: string, id: string, call: Call): void {
    this.calls.set(id, call);
    this.report(session, { kind: "call", id: `call ${id}`, call: id, ...call });
  }

  private reportPart({ id, sessionID, type, text, time, synthetic, callID = "", tool, state }: Part): void {
    if (type === "text" && time?.end && text && !synthetic) {
      this.report(sessionID, { kind: "reply", id, text });
    }
    const hasEnded = state?.status === "completed" || state?.status === "error";
    if (type === "tool" && hasEnded && this.calls.delete(callID)) {
      const result = state.error ?? state.output?.slice(0, maxResultLength);
      this.report(sessionID, { kind: "result", id, call: callID, tool, input: state.input, text: result, failed: !!state.error });
    }
  }

  private reportStatus(session: string, isBusy: boolean): void {
    if (!this.parents.has(session) && (this.busy.get(session) ?? false) !== isBusy) {
      this.busy.set(session, isBusy);
      this.report(session, { kind: isBusy ? "working" : "turn_end" });
    }
  }

  /** Resolves once Mimir has been told, so that OpenCode does not exit before that. */
  async endSessions(isOver: (session: string) => boolean): Promise<void> {
    const hooks = [...this.busy.keys()].filter(isOver).map((session) => {
      this.busy.delete(session);
      return this.run({ event: { ...this.origin(session), session, kind: "end" } });
    });
    await Promise.allSettled(hooks.map((hook) => once(hook, "close")));
  }

  private ask(session: string, { id = "", permission, patterns, questions, tool }: Properties): void {
    const ofTool = extraPermissions.includes(permission ?? "") ? undefined : this.calls.get(tool?.callID ?? "");
    const call = ofTool ?? { tool: permission ?? "question", input: questions ? { questions } : { pattern: patterns?.join(" ") } };
    const shown = permission ? "meanwhile" : "instead";
    const hook = this.run({ permission: { ...this.origin(session), session_id: this.rootOf(session), ...call, prompt_shown: shown } });
    this.prompts.set(id, { call, hook });

    let printed = "";
    hook.stdout?.on("data", (chunk: Buffer) => {
      printed += chunk.toString();
    });
    hook.on("close", () => void this.answer(session, id, printed).catch(() => undefined)); // its own prompt is still there
  }

  private async answer(session: string, id: string, printed: string): Promise<void> {
    const { outcome } = JSON.parse(printed) as Ruling;
    if (outcome !== "ask_there" && this.prompts.delete(id)) {
      const response = outcome === "allow" ? "once" : "reject";
      await this.client.postSessionIdPermissionsPermissionId({ path: { id: session, permissionID: id }, body: { response } });
    }
  }

  private closePrompt(session: string, id: string): void {
    const prompt = this.prompts.get(id);
    if (prompt) {
      this.prompts.delete(id);
      prompt.hook.kill();
      this.report(session, { kind: "answered", ...prompt.call });
    }
  }

  private rootOf(session: string): string {
    const parent = this.parents.get(session);
    return parent ? this.rootOf(parent) : session;
  }

  /** Each hook is a process of its own, so only distinct times keep the events in order. */
  private origin(session: string): object {
    this.lastTime = Math.max(this.lastTime + 1, Date.now());
    return { at: new Date(this.lastTime).toISOString(), process: { pid: process.pid }, subagent: this.parents.has(session) };
  }

  private report(session: string, report: Report): void {
    this.run({ event: { ...this.origin(session), session: this.rootOf(session), ...report } }).unref();
  }

  /** Starts the hook, and does not wait for it. OpenCode goes on whatever becomes of it. */
  private run(message: object): ChildProcess {
    const hook = spawn(program, programArguments, { stdio: ["pipe", "pipe", "ignore"], detached: true });
    hook.on("error", () => undefined);
    hook.stdin.on("error", () => undefined);
    hook.stdin.end(JSON.stringify({ folder: this.folder, ...message }));
    return hook;
  }
}

/** Runs some reporting, whose failure must not become the agent's. */
async function quietly(report: () => void | Promise<void>): Promise<void> {
  try {
    await report();
  } catch {
    // An event of a shape that this file does not know is left out.
  }
}

export async function MimirPlugin({ client, directory }: { client: Client; directory: string }): Promise<Hooks> {
  const reporter = new Reporter(client, directory);
  return {
    dispose: () => reporter.endSessions(() => true),
    event: ({ event }) => quietly(() => reporter.handle(event.type, event.properties ?? {})),
    "chat.message": ({ sessionID }, { parts }) => quietly(() => reporter.reportPrompt(sessionID, parts)),
    "tool.execute.before": ({ tool, sessionID, callID }, { args }) =>
      quietly(() => reporter.reportCall(sessionID, callID, { tool, input: args })),
  };
}
