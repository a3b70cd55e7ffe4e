import { setTimeout as pause } from "node:timers/promises";
import type { ExtensionContext, ToolCallEvent, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import { withoutContents } from "./events.ts";
import type { Ruling, Session } from "./session.ts";
import { printable } from "./status.ts";
import { isMemoryTool } from "./tools.ts";

const readsOrAsks = /^(?:read|grep|find|ls|mcp__mimir__(?:ask_operator\w*|history_search))$/;

/** Reports whether a tool only reads, or is Mimir's own for memory and questions. Another extension's `mem_` tool is not. */
export function isHarmless(toolName: string): boolean {
  return readsOrAsks.test(toolName) || isMemoryTool(toolName);
}

/** How long Pi's own prompt is held back, so that it does not flash when a rule answers. */
const ruleMs = 200;

/** Lets a tool run only once the user has said yes: in Mimir or in Pi, whichever comes first. */
export async function gate(event: ToolCallEvent, ctx: ExtensionContext, session: Session): Promise<ToolCallEventResult | undefined> {
  if (isHarmless(event.toolName)) {
    return undefined;
  }
  const ruling = await session.whileAsking(() => askInBoth(event, ctx, session));
  return ruling.outcome === "allow" ? undefined : { block: true, reason: ruling.message ?? "The user did not allow this." };
}

async function askInBoth(event: ToolCallEvent, ctx: ExtensionContext, session: Session): Promise<Ruling> {
  const answered = new AbortController();
  const signal = AbortSignal.any([answered.signal, ...(ctx.signal ? [ctx.signal] : [])]);
  const inMimir = session
    .askPermission(event.toolName, event.input, ctx.hasUI, signal)
    .catch((error: Error): Ruling => ({ outcome: "ask_there", message: `Mimir could not ask the user: ${error.message}` }));
  const early = await (ctx.hasUI ? Promise.race([inMimir, pause(ruleMs)]) : inMimir);
  if (early && (early.outcome !== "ask_there" || !ctx.hasUI)) {
    return early;
  }

  const inPi = ctx.ui
    .confirm(printable(`Allow ${event.toolName}?`), spelledOut(event.input), { signal })
    .then((isAllowed): Ruling => (isAllowed ? { outcome: "allow" } : { outcome: "deny", message: "The user rejected this." }));
  const ruling = await Promise.race([inPi, inMimir.then((given) => (given.outcome === "ask_there" ? inPi : given))]);
  answered.abort();
  if (!ruling.id) {
    session.report({ kind: "answered", tool: event.toolName, input: withoutContents(event.input) });
  }
  await inPi; // until its dialog has closed
  return ruling;
}

/** Shows every argument, and spells out the characters that could hide part of the text. */
function spelledOut(input: object): string {
  const lines = Object.entries(input).map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
  return lines.join("\n").replace(/[^\P{C}\n\t]/gu, (sign) => `‹U+${sign.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`);
}
