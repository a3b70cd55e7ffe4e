import { execFile } from "node:child_process";
import { lstat } from "node:fs/promises";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";

const locateMs = 5_000;

export interface Call {
  method: "GET" | "POST";
  path: string;
  headers?: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

export interface Answer {
  status: number;
  body: string;
}

/** Asks the program where its socket is, which depends on its settings. */
export async function locateSocket(binary: string, env: NodeJS.ProcessEnv): Promise<string> {
  const { stdout } = await promisify(execFile)(binary, ["routes-socket"], { cwd: "/", env, timeout: locateMs });
  return stdout.replace(/\n$/, "");
}

/** Makes one HTTP call over a Unix socket, provided that the socket is this user's. */
export async function callSocket(socketPath: string, { body, ...call }: Call): Promise<Answer> {
  if ((await lstat(socketPath)).uid !== process.geteuid?.()) {
    throw new Error(`${socketPath} belongs to another user`);
  }
  return new Promise((resolve, reject) => {
    request({ ...call, socketPath, agent: false }, (response) => {
      text(response).then((received) => resolve({ status: response.statusCode ?? 0, body: received }), reject);
    })
      .on("error", reject)
      .end(body);
  });
}
