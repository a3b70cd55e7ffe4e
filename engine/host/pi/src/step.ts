// The extension that Mimir adds when it runs Pi as a step. It makes Pi ask before it acts, and reports what the
// Agent Client Protocol does not carry. adapter.go reads both.
import { renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isHarmless } from "./gate.ts";

export default function step(pi: ExtensionAPI): void {
  const file = join(process.env.MIMIR_STEP_FOLDER ?? ".", "status.json");
  const tokens = { input_tokens: 0, output_tokens: 0, cache_read_tokens: 0, cache_write_tokens: 0 };
  let cost = 0;

  const writeStatus = (ctx: ExtensionContext, failure?: string): void => {
    const transcript = ctx.sessionManager.getSessionFile();
    const session = transcript && basename(transcript, ".jsonl");
    writeFileSync(`${file}.new`, JSON.stringify({ session, transcript, tokens, cost, failure }));
    renameSync(`${file}.new`, file);
  };

  pi.on("session_start", (_event, ctx) => writeStatus(ctx));

  pi.on("message_end", ({ message }, ctx) => {
    if (message.role !== "assistant") {
      return;
    }
    tokens.input_tokens += message.usage.input;
    tokens.output_tokens += message.usage.output;
    tokens.cache_read_tokens += message.usage.cacheRead;
    tokens.cache_write_tokens += message.usage.cacheWrite;
    cost += message.usage.cost.total;
    writeStatus(ctx, message.stopReason === "error" ? message.errorMessage : undefined);
  });

  pi.on("tool_call", async ({ toolName, input }, ctx) => {
    const isAllowed = isHarmless(toolName) || (await ctx.ui.confirm("mimir-step", JSON.stringify({ tool: toolName, input })));
    return isAllowed ? undefined : { block: true, reason: "The user did not allow this." };
  });
}
