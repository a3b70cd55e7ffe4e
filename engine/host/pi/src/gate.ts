import type { ExtensionContext, ToolCallEvent, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import type { Session } from "./session.ts";
import { printable } from "./status.ts";

/** The tools that only read, and Mimir's own for memory and questions. */
const harmless = /^(?:read|grep|find|ls|mem_\w+|mcp__mimir__ask_operator\w*)$/;

/** Lets a tool run only once the user has said yes: in Mimir, or else in Pi. */
export async function gate(event: ToolCallEvent, ctx: ExtensionContext, session: Session): Promise<ToolCallEventResult | undefined> {
  if (harmless.test(event.toolName)) {
    return undefined;
  }
  session.status.show("waiting for your approval in Mimir");
  const ruling = await session
    .askPermission(event.toolName, event.input, ctx.hasUI, ctx.signal)
    .catch((error: Error) => ({ outcome: "ask_there", message: `Mimir could not ask the user: ${error.message}` }));
  session.status.rest();
  if (ruling.outcome === "allow") {
    return undefined;
  }
  if (ruling.outcome !== "ask_there" || !ctx.hasUI || ctx.signal?.aborted) {
    return { block: true, reason: ruling.message ?? "The user did not allow this." };
  }
  const allowed = await ctx.ui.confirm(printable(`Allow ${event.toolName}?`), spelledOut(event.input));
  return allowed ? undefined : { block: true, reason: "The user rejected this." };
}

/** Shows every argument, and spells out the characters that could hide part of the text. */
function spelledOut(input: object): string {
  const lines = Object.entries(input).map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
  return lines.join("\n").replace(/[^\P{C}\n\t]/gu, (sign) => `‹U+${sign.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`);
}
