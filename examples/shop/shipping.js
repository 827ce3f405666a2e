export function total(cents) {
  return cents + (cents < 5000 ? 500 : 0);
}
