// Runs inside the page, and passes down it once, so that what loads lazily is asked for.
// oxlint-disable-next-line no-unused-vars -- visit.rs wraps it in a call.
async function scrollThrough() {
  const to = (top) => scrollTo({ top, behavior: "instant" });
  for (let screen = 1; screen <= 30 && screen * innerHeight < document.documentElement.scrollHeight; screen++) {
    to(screen * innerHeight);
    await new Promise((drawn) => setTimeout(drawn, 50));
  }
  to(0);
}
