import { stripVTControlCharacters } from "node:util";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

const outcomeMs = 2_500;

/** Sanitises text from memory, so that it cannot control the terminal. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, "");
}

export function age(since: Date): string {
  const minutes = Math.floor((Date.now() - since.getTime()) / 60_000);
  if (minutes < 60) {
    return minutes < 1 ? "now" : `${minutes}m`;
  }
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / (24 * 60))}d`;
}

/** Mimir's part of Pi's status line, and its notices. */
export class StatusLine {
  lastSaved: Date | undefined;
  /** Why Mimir cannot be reached, while it cannot. */
  offline: string | undefined;
  private revert: NodeJS.Timeout | undefined;

  constructor(
    private ctx: ExtensionContext | undefined,
    public project: string,
  ) {}

  show(state: string): void {
    clearTimeout(this.revert);
    if (this.ctx?.hasUI) {
      const { ui } = this.ctx;
      ui.setStatus("mimir", ui.theme.fg(state === "offline" ? "error" : "dim", printable(`🧠 ${this.project} · ${state}`)));
    }
  }

  rest(): void {
    const ready = this.lastSaved ? `ready · last ${age(this.lastSaved)}` : "ready";
    this.show(this.offline ? "offline" : ready);
  }

  /** Shows an outcome for a moment. */
  flash(outcome: string): void {
    this.show(outcome);
    this.revert = setTimeout(() => this.rest(), outcomeMs).unref();
  }

  /** Tells the user of each reason once. */
  goOffline(reason: string): void {
    if (reason !== this.offline) {
      this.notify(`Memory is offline: ${reason}`, "warning");
    }
    this.offline = reason;
    this.rest();
  }

  notify(text: string, level: "info" | "warning" = "info"): void {
    if (this.ctx?.hasUI) {
      this.ctx.ui.notify(printable(text), level);
    }
  }

  /** Drops the context, which must not be used once Pi's session is over. */
  close(): void {
    clearTimeout(this.revert);
    this.ctx = undefined;
  }
}
