import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { type TObject, type TOptional, type TString, Type } from "typebox";
import { type Fields, Offline } from "./backend.ts";
import { hasPrivateSpan, hasUnclosedSpan, withoutPrivate } from "./private.ts";
import type { Session, ToolReply } from "./session.ts";
import { printable } from "./status.ts";

interface Tool {
  name: string;
  label: string;
  /** Its line in the system prompt. */
  snippet: string;
  description: string;
  parameters: TObject;
  guideline?: string;
  /** The parameter that is shown beside the label. */
  subject?: string;
  outcome: (reply: ToolReply) => string;
  remembers?: boolean;
}

const unclosedWarning =
  "A private tag was never closed, so nothing after it was sent. If that was not meant, write it without its angle brackets.";

const optional = (description: string): TOptional<TString> => Type.Optional(Type.String({ description }));
const project = optional("Leave it out for the current project.");
const scopeFilter = optional("project, personal or global. Leave it out for all.");
const saved = (reply: ToolReply): string => (reply.id ? `saved #${reply.id}` : "not saved");

const tools: Tool[] = [
  {
    name: "mem_search",
    label: "Search memory",
    snippet: "Search the notes of earlier sessions",
    description: "Search memory with a question or some words. It returns ids and snippets, best first.",
    guideline: "Ask mem_search before you work out something that an earlier session may have settled.",
    parameters: Type.Object({
      query: Type.String({ description: "A question or some words. Double quotes make a phrase." }),
      project,
      scope: scopeFilter,
      type: optional("Only notes of this type."),
      limit: Type.Optional(Type.Integer({ description: "10 by default, and at most 20." })),
    }),
    subject: "query",
    outcome: ({ results = [] }) => (results.length === 1 ? "1 result" : `${results.length} results`),
  },
  {
    name: "mem_context",
    label: "Recall the project",
    snippet: "Recall where this project stands",
    description: "Recall where a project stands: pinned notes, the last sessions and recent notes.",
    parameters: Type.Object({ project, scope: scopeFilter }),
    subject: "project",
    outcome: () => "recalled",
  },
  {
    name: "mem_get_observation",
    label: "Read memory",
    snippet: "Read a note in full",
    description: "Read a note in full, by the id that a search gave.",
    parameters: Type.Object({ id: Type.Integer({ minimum: 1 }) }),
    subject: "id",
    outcome: (reply) => `read #${reply.id}`,
  },
  {
    name: "mem_save",
    label: "Save to memory",
    snippet: "Remember a decision, a fix or a discovery",
    description: "Remember something for later sessions. Text inside <private></private> is never stored.",
    guideline: "Call mem_save after a decision, a fix or a discovery, without being asked.",
    parameters: Type.Object({
      title: Type.String({ description: "What somebody would search for." }),
      content: Type.String({ description: "What, why and where, in Markdown." }),
      type: optional("Such as decision, architecture, bugfix, pattern, config, discovery or preference."),
      project,
      scope: optional("project (the default), personal, or global for every project."),
      topic_key: optional("Such as architecture/auth. A later save with the same key revises this note."),
      supersedes: Type.Optional(Type.Array(Type.Integer(), { description: "Ids of notes that this replaces." })),
    }),
    subject: "title",
    outcome: saved,
    remembers: true,
  },
  {
    name: "mem_session_summary",
    label: "Sum up the session",
    snippet: "Leave a summary for the next session",
    description: "Sum up this session: its goal, what was found and done, the next steps and the files that matter.",
    guideline: "Call mem_session_summary before you finish a piece of work.",
    parameters: Type.Object({ content: Type.String() }),
    outcome: saved,
    remembers: true,
  },
  {
    name: "mem_save_prompt",
    label: "Save the request",
    snippet: "Remember a request in other words than the user's",
    description: "Remember a request. What the user types is kept already, so this is for one that came another way.",
    parameters: Type.Object({ content: Type.String(), project }),
    subject: "content",
    outcome: saved,
  },
];

/** Reports whether a tool is one that this package registers. */
export function isMemoryTool(name: string): boolean {
  return tools.some((tool) => tool.name === name);
}

async function run(tool: Tool, session: Session, params: Fields, signal: AbortSignal | undefined): Promise<ToolReply> {
  const { status } = session;
  status.show(`${tool.label.toLowerCase()}…`);
  try {
    const reply = await session.callTool(tool.name, params, signal);
    status.lastSaved = tool.remembers ? new Date() : status.lastSaved;
    status.flash(tool.outcome(reply));
    return reply;
  } catch (error) {
    status.rest();
    // Older versions of Pi see a failure only if the tool throws.
    throw error instanceof Offline ? new Error(`Memory is offline, so carry on without it. ${error.message}`) : error;
  }
}

export function registerTools(pi: ExtensionAPI, sessionOf: (ctx: ExtensionContext) => Session): void {
  for (const tool of tools) {
    pi.registerTool<TObject, { outcome?: string } | undefined>({
      name: tool.name,
      label: tool.label,
      description: tool.description,
      promptSnippet: tool.snippet,
      promptGuidelines: tool.guideline ? [tool.guideline] : [],
      parameters: tool.parameters,
      async execute(_callId, params, signal, _onUpdate, ctx) {
        const reply = await run(tool, sessionOf(ctx), params as Fields, signal);
        const notice = noticeOfSpans(Object.values(params).map((value) => `${value}`));
        return {
          content: [{ type: "text", text: notice ? `${reply.result}\n${notice}` : reply.result }],
          details: { outcome: tool.outcome(reply) },
        };
      },
      renderCall(params, theme) {
        const subject = printable(withoutPrivate(`${params[tool.subject ?? ""] ?? ""}`)).replace(/\s+/g, " ");
        return new Text(`${theme.fg("toolTitle", `🧠 ${tool.label}`)} ${theme.fg("dim", [...subject].slice(0, 60).join(""))}`, 0, 0);
      },
      renderResult({ content, details }, { expanded }, theme) {
        const text = printable(content.map((part) => (part.type === "text" ? part.text : "")).join("\n"));
        if (!details?.outcome) {
          return new Text(theme.fg("error", `✗ ${text}`), 0, 0);
        }
        return new Text(theme.fg("success", `✓ ${details.outcome}`) + (expanded ? `\n${text}` : ""), 0, 0);
      },
    });
  }
}

/** Mimir never sees the spans, so this package must say that they were removed. */
function noticeOfSpans(texts: string[]): string | undefined {
  if (texts.some(hasUnclosedSpan)) {
    return unclosedWarning;
  }
  return texts.some(hasPrivateSpan) ? "A private span was taken out." : undefined;
}
