/** An event as a line of JSON. One that JSON cannot hold becomes a line that is no event, so it is never lost. */
export function eventLine(event: unknown): string {
  try {
    return `${JSON.stringify(event, exactly) ?? "null"}\n`;
  } catch (error) {
    return `${JSON.stringify(String(error))}\n`;
  }
}

function exactly(_key: string, value: unknown): unknown {
  // These would silently become null or {}, which is another claim.
  if ((typeof value === "number" && !Number.isFinite(value)) || value instanceof Map || value instanceof Set) {
    throw new TypeError(`JSON cannot hold ${String(value)}`);
  }
  return typeof value === "bigint" ? value.toString() : value;
}
