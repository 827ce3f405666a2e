/** An event as a line of JSON. One that JSON cannot hold becomes a line that is no event, so it is never lost. */
export function eventLine(event: unknown): string {
  try {
    return `${JSON.stringify(event, exactly) ?? "null"}\n`;
  } catch (error) {
    return `${JSON.stringify(String(error))}\n`;
  }
}

function exactly(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // These would silently become null or {}, which is another claim.
  const given = this[key];
  const isNoNumber = (typeof given === "number" || given instanceof Date) && !Number.isFinite(Number(given));
  if (isNoNumber || value instanceof Map || value instanceof Set) throw new TypeError(`JSON cannot hold ${String(given)}`);
  return typeof value === "bigint" ? value.toString() : value;
}
