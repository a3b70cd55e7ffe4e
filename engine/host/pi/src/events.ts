import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Report, Session } from "./session.ts";

/** How long after a prompt Pi must have begun a turn, or else another extension has dealt with the prompt. */
const turnStartMs = 3_000;

interface Content {
  type: string;
  text?: string;
}

function textOf(content: readonly Content[] = []): string {
  return content.flatMap((part) => (part.type === "text" && part.text ? [part.text] : [])).join("\n");
}

/** Leaves out the text of a file, which Mimir does not keep. */
export function withoutContents(input: object): object {
  return { ...input, content: undefined, edits: undefined };
}

/** Tells Mimir what the session does. No handler waits for Mimir. */
export function reportEvents(pi: ExtensionAPI, sessionOf: (ctx: ExtensionContext) => Session): void {
  /** How the turn will have ended, unless Pi tries again. */
  let ending: Report = { kind: "turn_end" };
  let idleCheck: NodeJS.Timeout | undefined;
  let isInTurn = false;
  const inputs = new Map<string, object>();

  pi.on("input", (event, ctx) => {
    if (event.source === "extension" || event.text.trim() === "") {
      return;
    }
    const session = sessionOf(ctx);
    session.report({ kind: "prompt", text: event.text });
    if (!isInTurn) {
      clearTimeout(idleCheck);
      idleCheck = setTimeout(() => session.report({ kind: "idle" }), turnStartMs).unref();
    }
  });

  pi.on("agent_start", (_event, ctx) => {
    clearTimeout(idleCheck);
    isInTurn = true;
    ending = { kind: "turn_end" };
    sessionOf(ctx).report({ kind: "working" });
  });

  pi.on("message_end", ({ message }, ctx) => {
    if (message.role !== "assistant") {
      return;
    }
    const text = textOf(message.content);
    if (text.trim() !== "") {
      sessionOf(ctx).report({ kind: "reply", text });
    }
    ending = { kind: "turn_end" };
    if (message.stopReason === "aborted" || ctx.signal?.aborted) {
      ending = { kind: "interrupt" };
    } else if (message.stopReason === "error") {
      ending = { kind: "failure", text: message.errorMessage };
    }
  });

  pi.on("tool_execution_start", (event, ctx) => {
    const input = withoutContents(event.args);
    inputs.set(event.toolCallId, input);
    sessionOf(ctx).report({ kind: "call", tool: event.toolName, call: event.toolCallId, input });
  });

  pi.on("tool_execution_end", ({ toolName, toolCallId, result, isError }, ctx) => {
    const input = inputs.get(toolCallId);
    inputs.delete(toolCallId);
    sessionOf(ctx).report({ kind: "result", tool: toolName, call: toolCallId, input, text: textOf(result?.content), failed: isError });
  });

  pi.on("agent_settled", (_event, ctx) => {
    isInTurn = false;
    sessionOf(ctx).report(ending);
  });

  // Outside a turn, a dialog is one that the user opened.
  pi.on("ui_prompt_start", (_event, ctx) => {
    if (isInTurn) {
      sessionOf(ctx).reportDialog(true);
    }
  });

  pi.on("ui_prompt_end", (_event, ctx) => {
    if (isInTurn) {
      sessionOf(ctx).reportDialog(false);
    }
  });
}
