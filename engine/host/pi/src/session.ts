import { randomUUID } from "node:crypto";
import { basename } from "node:path";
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

interface Prompt {
  /** Keeps a prompt that is sent twice from being stored twice. */
  id: string;
  text: string;
}

/** One of Pi's sessions, as Mimir knows it. Its calls are made in order, so that a prompt is saved before what it led to. */
export class Session {
  readonly id: string;
  readonly status: StatusLine;
  private readonly backend: Backend;
  private readonly registration: Fields;
  private readonly heartbeat: NodeJS.Timeout;
  private queue: Promise<unknown> = Promise.resolve();
  private registered = false;
  /** The prompts that neither Mimir nor its spool has yet, oldest first. */
  private readonly unsent: Prompt[] = [];
  private hasSpooled = false;

  constructor(ctx: ExtensionContext, settings: Settings) {
    const file = ctx.sessionManager.getSessionFile();
    this.id = file ? basename(file, ".jsonl") : `pi-${ctx.sessionManager.getSessionId()}`;
    this.status = new StatusLine(ctx, settings.project ?? basename(ctx.cwd));
    this.backend = new Backend(settings, ctx.cwd);
    this.registration = { id: this.id, project: settings.project, directory: ctx.cwd, agent: "pi", agent_ref: file, pid: process.pid };
    this.heartbeat = setInterval(() => void this.ifUp(() => this.register()).then(() => this.status.rest()), heartbeatMs).unref();
  }

  /** Tells the user that there is memory, and gives the model none of it. */
  start(): void {
    this.status.show("starting");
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

  savePrompt(text: string): void {
    this.unsent.push({ id: randomUUID(), text });
    this.inBackground(() => Promise.resolve()); // every call first sends what is unsent
  }

  callTool(name: string, params: Fields, signal?: AbortSignal): Promise<ToolReply> {
    return this.call(() => {
      const project = params.project || this.backend.settings.project;
      return this.backend.post<ToolReply>(`/tools/${name}`, { ...params, session_id: this.id, project }, signal);
    });
  }

  /** Waits outside the queue of calls, so that memory works meanwhile. */
  async askPermission(tool: string, input: object, ownPrompt: boolean, signal?: AbortSignal): Promise<Ruling> {
    const text = JSON.stringify(input);
    if (withoutPrivate(text) !== text) {
      return { outcome: "ask_there", message: "This has a private span, so it cannot be sent for approval." };
    }
    await this.call(() => Promise.resolve());
    let ruling = await this.backend.ask<Ruling>("/permissions", { session_id: this.id, tool, input, own_prompt: ownPrompt }, signal);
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
    await this.ifUp(() => this.backend.post(`/sessions/${encodeURIComponent(this.id)}/end`, {}));
    await this.inTurn(() => this.spoolPrompts());
    if (this.hasSpooled) {
      await this.spool({ ended: true }); // or a prompt that is stored later would leave the session live
    }
  }

  private async register(): Promise<void> {
    const { project } = await this.backend.post<{ project?: string }>("/sessions", this.registration);
    this.status.project = project ?? this.status.project;
    this.status.offline = undefined;
    this.registered = true;
  }

  /** Keeps a prompt until Mimir has answered it. A refused prompt is reported, and does not block later prompts. */
  private async sendPrompts(): Promise<void> {
    for (let prompt = this.unsent[0]; prompt; prompt = this.unsent[0]) {
      await this.backend.post("/prompts", { session_id: this.id, event_id: prompt.id, content: prompt.text }).catch((error: Error) => {
        if (error instanceof Offline) {
          throw error;
        }
        this.status.notify(`Mimir: ${error.message}`, "warning");
      });
      this.unsent.shift();
    }
  }

  /** Hands the unsent prompts to the program, so that they outlast this Pi. Prompts that it cannot spool stay unsent. */
  private async spoolPrompts(): Promise<void> {
    for (const prompt of [...this.unsent]) {
      if (await this.spool({ id: prompt.id, prompt: prompt.text })) {
        this.unsent.splice(this.unsent.indexOf(prompt), 1);
        this.hasSpooled = true;
      }
    }
  }

  private spool(event: Fields): Promise<boolean> {
    return this.backend.spool({ ...event, session: this.id, transcript: this.registration.agent_ref });
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.queue.then(work).catch(async (error: Error) => {
      if (error instanceof Offline) {
        this.registered = false;
        this.status.goOffline(error.message);
        await this.spoolPrompts();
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
      await this.sendPrompts();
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
          await this.sendPrompts();
        }
        await work();
      }
    }).catch(() => undefined);
  }
}
