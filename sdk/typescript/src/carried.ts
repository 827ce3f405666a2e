// The crosscheck program that this package carries, one for each platform.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const platform = `${process.platform}-${process.arch}`;

/** The program's path. There is none on another platform, or once a bundler has moved this file. */
export function carriedProgram(): string | undefined {
  const path = join(dirname(fileURLToPath(import.meta.url)), "..", "programs", platform, "crosscheck");
  return existsSync(path) ? path : undefined;
}
