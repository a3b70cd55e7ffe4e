import { execFile, spawn } from "node:child_process";
import { setTimeout as pause } from "node:timers/promises";
import { withoutPrivate } from "./private.ts";
import type { Settings } from "./settings.ts";
import { type Call, callSocket, locateSocket } from "./socket.ts";

const healthMs = 1_500;
const callMs = 20_000;
/** Mimir answers a request for permission every 2 s, if only to say that it is pending. */
const waitMs = 5_000;
const startMs = 5_000;
const spoolMs = 5_000;
/** How long to wait after a failed start before trying again. */
const restMs = 30_000;

/** Mimir cannot be reached. Any other error is its answer to one call. */
export class Offline extends Error {}

export type Fields = Record<string, string | number | boolean | undefined>;

/** Mimir's HTTP routes, over a socket that no other account can open or replace. */
export class Backend {
  /** The socket's path, once the program has been asked for it. */
  socket: string | undefined;
  private readonly env: NodeJS.ProcessEnv;
  private failedStart: { at: number; error: Offline } | undefined;

  constructor(
    readonly settings: Settings,
    private readonly folder: string,
  ) {
    this.env = { ...process.env, MIMIR_DATA_DIR: settings.dataDir };
  }

  /** Returns once Mimir answers. It starts Mimir if necessary. */
  async connect(): Promise<void> {
    if (await this.answers()) {
      return;
    }
    if (this.failedStart && Date.now() - this.failedStart.at < restMs) {
      throw this.failedStart.error;
    }
    const fault = await this.start();
    if (fault) {
      this.failedStart = { at: Date.now(), error: new Offline(fault) };
      throw this.failedStart.error;
    }
  }

  /** Says whether Mimir is running, and throws if its program cannot be run. */
  async answers(): Promise<boolean> {
    const socket = await this.locate();
    const answer = await callSocket(socket, { method: "GET", path: "/health", signal: AbortSignal.timeout(healthMs) }).catch(
      () => undefined,
    );
    return answer?.status === 200;
  }

  private async locate(): Promise<string> {
    const { binary } = this.settings;
    this.socket ??= await locateSocket(binary, this.env).catch((error: NodeJS.ErrnoException & { stderr?: string }) => {
      throw new Offline(error.stderr?.trim() || cannotRun(binary, error));
    });
    return this.socket;
  }

  /** Returns why Mimir could not be started, or nothing. */
  private async start(): Promise<string | undefined> {
    const { binary } = this.settings;
    let missing: string | undefined;
    let exited = false;
    spawn(binary, ["serve", "--background"], { cwd: "/", env: this.env, detached: true, stdio: "ignore" })
      .on("error", (error: NodeJS.ErrnoException) => {
        missing = cannotRun(binary, error);
      })
      .on("exit", () => {
        exited = true;
      })
      .unref();
    // A process that exits may have lost a race with another Mimir, so check once more after it exits.
    for (let last = false, deadline = Date.now() + startMs; !last && !missing; ) {
      last = exited || Date.now() > deadline;
      await pause(50);
      if (await this.answers()) {
        return undefined;
      }
    }
    return missing ?? `Mimir does not answer at ${this.socket}. Run \`mimir-tui restart\`.`;
  }

  get<Reply>(path: string, query: Fields): Promise<Reply> {
    const pairs = Object.entries(query).flatMap(([name, value]): [string, string][] => (value ? [[name, withoutPrivate(`${value}`)]] : []));
    return this.send(`${path}?${new URLSearchParams(pairs)}`, { method: "GET" });
  }

  post<Reply>(path: string, fields: object, signal?: AbortSignal): Promise<Reply> {
    return this.send(path, { method: "POST", body: encode(fields) }, signal);
  }

  /** Has the program keep an event on disk until Mimir runs, and says whether it did. */
  spool(event: object): Promise<boolean> {
    const { binary, project } = this.settings;
    return new Promise((resolve) => {
      const program = execFile(binary, ["hook", "pi"], { cwd: "/", env: this.env, timeout: spoolMs }, (error) => resolve(!error));
      program.stdin?.on("error", () => undefined); // a program that reads nothing also fails
      program.stdin?.end(encode({ ...event, folder: this.folder, project }));
    });
  }

  /** Sends a request unfiltered, since the user must see everything that they approve. */
  ask<Reply>(path: string, request: object, signal?: AbortSignal): Promise<Reply> {
    return this.send(path, { method: "POST", body: JSON.stringify(request) }, signal, waitMs);
  }

  private async send<Reply>(path: string, request: Pick<Call, "method" | "body">, signal?: AbortSignal, limitMs = callMs): Promise<Reply> {
    const response = await callSocket(await this.locate(), {
      ...request,
      path,
      headers: { "Content-Type": "application/json", "Mimir-Client": "pi", "Mimir-Folder": encodeURIComponent(this.folder) },
      signal: AbortSignal.any([AbortSignal.timeout(limitMs), ...(signal ? [signal] : [])]),
    }).catch((error: Error) => {
      throw signal?.aborted ? error : new Offline(`Mimir did not answer (${error.message}). \`mimir-tui logs\` may say why.`);
    });
    if (response.status < 300) {
      return JSON.parse(response.body) as Reply;
    }
    throw new Error(refusalIn(response.body) ?? `Mimir answered ${response.status}. \`mimir-tui restart\` brings it up to date.`);
  }
}

function encode(fields: object): string {
  return JSON.stringify(fields, (_name, value: unknown) => (typeof value === "string" ? withoutPrivate(value) : value));
}

function cannotRun(binary: string, error: NodeJS.ErrnoException): string {
  return `${binary} cannot be run (${error.code}). Install Mimir, then run \`mimir-tui setup pi\`.`;
}

function refusalIn(body: string): string | undefined {
  try {
    return (JSON.parse(body) as { error?: string }).error;
  } catch {
    return undefined;
  }
}
