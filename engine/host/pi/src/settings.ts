import { existsSync, readFileSync } from "node:fs";
import { basename } from "node:path";

/** Where Mimir is, and how to start it. */
export interface Settings {
  binary: string;
  dataDir: string | undefined;
  project: string | undefined;
  /** Whether tools that change anything need the user's yes. */
  gate: boolean;
  /** Whether Mimir runs Pi as a step, and so hears of its events by another way. */
  isStep: boolean;
}

/** Variables win over what `mimir-tui setup pi` wrote beside the package. */
export function readSettings(env: NodeJS.ProcessEnv): Settings {
  const file = new URL("../config.json", import.meta.url);
  const saved: Partial<Settings> = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
  const engramBin = basename(env.ENGRAM_BIN ?? "").includes("mimir") ? env.ENGRAM_BIN : undefined;
  return {
    binary: env.MIMIR_BIN || engramBin || saved.binary || "mimir-tui",
    dataDir: env.MIMIR_DATA_DIR || saved.dataDir,
    project: env.MIMIR_PROJECT || env.ENGRAM_PROJECT,
    gate: env.MIMIR_GATE ? !/^(0|false|off)$/i.test(env.MIMIR_GATE) : saved.gate === true,
    isStep: Boolean(env.MIMIR_STEP),
  };
}
