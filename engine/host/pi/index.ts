import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { reportEvents } from "./src/events.ts";
import { gate } from "./src/gate.ts";
import { Session } from "./src/session.ts";
import { readSettings } from "./src/settings.ts";
import { printable } from "./src/status.ts";
import { registerTools } from "./src/tools.ts";

/** How the prompt of `mimir-tui sessions continue` begins. Mimir answers its report with a recovery brief. */
const handoverStart = /^\s*Take over the work of session /;

function messageOf(brief: string, display: boolean) {
  return { customType: "mimir-recovery", content: printable(brief), display };
}

export default function mimir(pi: ExtensionAPI): void {
  const settings = readSettings(process.env);
  let current: Session | undefined;
  const sessionOf = (ctx: ExtensionContext): Session => {
    current ??= new Session(ctx, settings);
    return current;
  };

  /** Sends the model a brief. It starts no turn, but joins a turn that is about to be retried. */
  const handOver = (brief: string, display: boolean, retrying = false): void => {
    pi.sendMessage(messageOf(brief, display), retrying ? { deliverAs: "steer" } : { triggerTurn: false });
  };

  registerTools(pi, sessionOf);
  reportEvents(pi, sessionOf);

  if (settings.gate) {
    pi.on("tool_call", (event, ctx) => gate(event, ctx, sessionOf(ctx)));
  }

  pi.on("session_start", (_event, ctx) => sessionOf(ctx).start());

  pi.on("before_agent_start", async (event, ctx) => {
    const session = sessionOf(ctx);
    const isHandover = "prompt" in event && handoverStart.test(event.prompt);
    const news = await session.takeNews(isHandover);
    if (news === "" && isHandover) {
      session.status.notify("The model got no recovery brief; /mimir-recovery with the session's id tries again.", "warning");
    }
    return news === "" ? undefined : { message: messageOf(news, isHandover) };
  });

  pi.on("session_compact", async (event, ctx) => {
    const session = sessionOf(ctx);
    const summary = event.compactionEntry.summary.trim();
    try {
      await session.saveSummary(summary);
      const brief = await session.brief(session.id);
      // Pi already gives the model the summary, so leave it out of the brief to save context.
      handOver(summary === "" ? brief : brief.replace(`\n${summary}\n`, "\n(It is the summary above.)\n"), false, event.willRetry);
      session.status.flash("summary saved");
    } catch (error) {
      session.status.notify(`The model got no recovery brief; /mimir-recovery tries again. ${(error as Error).message}`, "warning");
    }
  });

  pi.on("session_shutdown", async () => {
    const ending = current;
    current = undefined;
    await ending?.end();
  });

  pi.registerCommand("mimir-status", {
    description: "Say whether memory is online, and for which project",
    async handler(_args, ctx) {
      const session = sessionOf(ctx);
      session.status.notify(await session.describe());
    },
  });

  pi.registerCommand("mimir-recovery", {
    description: "Give the model a recovery brief: of this session, of the last one if this is new, or of the one named",
    async handler(args, ctx) {
      const session = sessionOf(ctx);
      const begun = ctx.sessionManager.getEntries().some((entry) => entry.type === "message");
      try {
        handOver(await session.brief(args.trim() || (begun ? undefined : await session.previous()) || session.id), true);
      } catch (error) {
        session.status.notify(`There is no recovery brief: ${(error as Error).message}`, "warning");
      }
    },
  });
}
