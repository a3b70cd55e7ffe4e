import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Backend, type Fields, Offline } from "./backend.ts";
import { withoutPrivate } from "./private.ts";
import type { Settings } from "./settings.ts";
import { age, StatusLine } from "./status.ts";

/** Well within the half hour after which Mimir treats a silent session as abandoned. */
const heartbeatMs = 60_000;

export interface ToolReply {
  result: string;
  id?: number;
  results?: unknown[];
}

export interface Ruling {
  id?: string;
  outcome: "allow" | "deny" | "ask_there" | "pending";
  message?: string;
}

/** Something that happened in a session. */
export interface Report {
  kind: "start" | "prompt" | "working" | "reply" | "call" | "result" | "waiting" | "answered" | Ending;
  text?: string;
  tool?: string;
  call?: string;
  input?: object;
  failed?: boolean;
}

type Ending = "turn_end" | "failure" | "interrupt" | "idle" | "end";

interface SessionEvent extends Report {
  /** Keeps an event that is sent twice from being stored twice. */
  id: string;
  at: string;
  session: string;
  transcript: string | undefined;
  process: { pid: number };
  /** Asks for news from memory, which Mimir tells only once. */
  takes_context: boolean;
}

/** How long a turn waits for news from memory. Later news goes to the next turn. */
const newsWaitMs = 1_000;

/** How many events are kept while neither Mimir nor its program can be reached. Prompts are kept beyond that. */
const maxUnsent = 1_000;

/** One of Pi's sessions, as Mimir knows it. Its calls are made in order, so that a prompt is saved before what it led to. */
export class Session {
  readonly id: string;
  readonly status: StatusLine;
  private readonly backend: Backend;
  private readonly registration: Fields;
  private readonly heartbeat: NodeJS.Timeout;
  private queue: Promise<unknown> = Promise.resolve();
  private registered = false;
  /** The events that neither Mimir nor its spool has yet, oldest first. */
  private readonly unsent: SessionEvent[] = [];
  private readonly transcript: string | undefined;
  /** Counts the requests for permission that are open. Mimir knows of their dialogs already. */
  private openRequests = 0;
  /** What memory has had to say that the model has not been given yet. */
  private readonly news: string[] = [];

  constructor(ctx: ExtensionContext, settings: Settings) {
    const file = ctx.sessionManager.getSessionFile();
    this.id = file ? basename(file, ".jsonl") : `pi-${ctx.sessionManager.getSessionId()}`;
    this.transcript = file;
    this.status = new StatusLine(ctx, settings.project ?? basename(ctx.cwd));
    this.backend = new Backend(settings, ctx.cwd);
    this.registration = { id: this.id, project: settings.project, directory: ctx.cwd, agent: "pi", agent_ref: file, pid: process.pid };
    this.heartbeat = setInterval(() => void this.ifUp(() => this.register()).then(() => this.status.rest()), heartbeatMs).unref();
  }

  /** Tells the user that there is memory. The model is given some only if the user has turned that on. */
  start(): void {
    this.status.show("starting");
    this.keep({ kind: "start" });
    this.inBackground(async () => {
      const project = this.status.project;
      const [latest] = await this.backend.get<{ updated_at: string }[]>("/observations/recent", { project, limit: 1 });
      if (latest) {
        this.status.lastSaved = new Date(`${latest.updated_at.replace(" ", "T")}Z`);
        this.status.notify(`Mimir has memory of ${project}. The model can search it, and /mimir-recovery hands it the last session.`);
      }
      this.status.rest();
    });
  }

  /** Sends an event in the background. Only a prompt is worth starting a Mimir that the user has stopped. */
  report(report: Report): void {
    this.keep(report);
    if (report.kind === "prompt") {
      this.inBackground(() => Promise.resolve()); // every call first sends what is unsent
    } else {
      this.inTurn(() => this.sendEvents()).catch(() => undefined); // what was not sent has been spooled
    }
  }

  reportDialog(isOpen: boolean): void {
    if (this.openRequests === 0) {
      this.report({ kind: isOpen ? "waiting" : "working" });
    }
  }

  private keep(report: Report): void {
    const hasRoom = this.unsent.length < maxUnsent || report.kind === "prompt";
    if (hasRoom && !this.backend.settings.isStep) {
      const origin = { session: this.id, transcript: this.transcript, process: { pid: process.pid } };
      this.unsent.push({ ...report, ...origin, id: randomUUID(), at: new Date().toISOString(), takes_context: true });
    }
  }

  /** Returns a hand-over's brief, the recall for a new session and the corrections to notes that the model knows, or "". */
  async takeNews(mustWait: boolean): Promise<string> {
    if (mustWait) {
      await this.queue;
    } else if (!this.status.offline) {
      await Promise.race([this.queue, delay(newsWaitMs, undefined, { ref: false })]);
    }
    return this.news.splice(0).join("\n\n");
  }

  callTool(name: string, params: Fields, signal?: AbortSignal): Promise<ToolReply> {
    return this.call(() => {
      const project = params.project || this.backend.settings.project;
      return this.backend.post<ToolReply>(`/tools/${name}`, { ...params, session_id: this.id, project }, signal);
    });
  }

  /** Runs the asking for one permission, in Mimir and in Pi. */
  async whileAsking<T>(ask: () => Promise<T>): Promise<T> {
    this.openRequests++;
    this.status.show("waiting for your approval");
    try {
      return await ask();
    } finally {
      this.openRequests--;
      this.status.rest();
    }
  }

  /** Waits outside the queue of calls, so that memory works meanwhile. */
  async askPermission(tool: string, input: object, ownPrompt: boolean, signal?: AbortSignal): Promise<Ruling> {
    const at = new Date().toISOString();
    const text = JSON.stringify(input);
    const isPrivate = withoutPrivate(text) !== text;
    if (isPrivate && !ownPrompt) {
      return { outcome: "ask_there", message: "This has a private span, so it cannot be sent for approval." };
    }
    // Mimir is told of a call with a private span, and is not shown it.
    const shown = isPrivate ? { input: {}, prompt_shown: "instead" } : { input, prompt_shown: "meanwhile" };
    const request = { session_id: this.id, tool, own_prompt: ownPrompt, at, ...shown };
    await this.call(() => Promise.resolve());
    let ruling = await this.backend.ask<Ruling>("/permissions", request, signal);
    while (ruling.outcome === "pending") {
      ruling = await this.backend.ask<Ruling>("/permissions", { id: ruling.id }, signal);
    }
    return ruling;
  }

  saveSummary(summary: string): Promise<unknown> {
    return this.call(() => this.backend.post(`/sessions/${encodeURIComponent(this.id)}/summaries`, { summary }));
  }

  async brief(id: string): Promise<string> {
    const reply = await this.call(() => this.backend.get<{ context: string }>("/context/compaction", { session_id: id }));
    return reply.context;
  }

  /** Returns the id of the project's latest session before this one that holds anything. */
  async previous(): Promise<string | undefined> {
    type Listed = { id: string; summary?: string; observation_count: number; prompt_count: number };
    const recent = await this.call(() => this.backend.get<Listed[]>("/sessions/recent", { project: this.status.project, limit: 50 }));
    return recent.find((s) => s.id !== this.id && (s.summary || s.observation_count + s.prompt_count > 0))?.id;
  }

  async describe(): Promise<string> {
    await this.call(async () => this.status.rest()).catch(() => undefined); // the reason is shown below
    const { offline, project, lastSaved } = this.status;
    return [
      offline ? `Mimir is offline: ${offline}` : `Mimir is online at ${this.backend.socket}`,
      `Project: ${project}`,
      `Folder: ${this.registration.directory}`,
      `Session: ${this.id}`,
      `Program: ${this.backend.settings.binary}`,
      `Last memory: ${lastSaved ? age(lastSaved) : "none"}`,
    ].join("\n");
  }

  async end(): Promise<void> {
    clearInterval(this.heartbeat);
    this.status.close();
    this.keep({ kind: "end" });
    await this.ifUp(() => Promise.resolve());
    await this.inTurn(() => this.spoolEvents());
  }

  private async register(): Promise<void> {
    const { project } = await this.backend.post<{ project?: string }>("/sessions", this.registration);
    this.status.project = project ?? this.status.project;
    this.status.offline = undefined;
    this.registered = true;
  }

  /** Keeps an event until Mimir has answered it. A refused prompt is reported, and does not block later events. */
  private async sendEvents(): Promise<void> {
    for (let event = this.unsent[0]; event; event = this.unsent[0]) {
      const { kind } = event;
      const sent = this.backend.post<{ brief?: string }>("/events", { ...event, project: this.backend.settings.project });
      const reply = await sent.catch((error: Error): undefined => {
        if (error instanceof Offline) {
          throw error;
        }
        if (kind === "prompt") {
          this.status.notify(`Mimir: ${error.message}`, "warning");
        }
      });
      if (reply?.brief) {
        this.news.push(reply.brief);
      }
      this.unsent.shift();
    }
  }

  /** Hands the unsent events to the program, so that they outlast this Pi. Those that it cannot spool stay unsent. */
  private async spoolEvents(): Promise<void> {
    while (this.unsent[0] && (await this.backend.spool(this.unsent[0]))) {
      this.unsent.shift();
    }
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.queue.then(work).catch(async (error: Error) => {
      if (error instanceof Offline) {
        this.registered = false;
        this.status.goOffline(error.message);
        await this.spoolEvents();
      }
      throw error;
    });
    this.queue = done.catch(() => undefined);
    return done;
  }

  private call<T>(work: () => Promise<T>): Promise<T> {
    return this.inTurn(async () => {
      await this.backend.connect();
      if (!this.registered) {
        await this.register();
        this.status.rest();
      }
      await this.sendEvents();
      return work();
    });
  }

  private inBackground(work: () => Promise<unknown>): void {
    this.call(work).catch((error: Error) => {
      if (!(error instanceof Offline)) {
        this.status.notify(`Mimir: ${error.message}`, "warning");
      }
    });
  }

  /** Does the work only if Mimir is running, since it is not worth starting a Mimir that the user has stopped. */
  private async ifUp(work: () => Promise<unknown>): Promise<void> {
    await this.inTurn(async () => {
      if (await this.backend.answers()) {
        if (this.unsent.length > 0) {
          await this.register();
          await this.sendEvents();
        }
        await work();
      }
    }).catch(() => undefined);
  }
}
