// Runs inside the page, and says whether it shows the wanted text and what reaches past its right edge.
function probe(wanted) {
  const root = document.documentElement;
  const body = document.body ?? root;
  const width = root.clientWidth;
  const plain = (text) => text.replace(/\s+/g, " ").toLowerCase();
  const clips = (element) => getComputedStyle(element).overflowX !== "visible";
  const isContained = ({ parentElement: parent }) => parent !== body && (clips(parent) || isContained(parent));

  const cutOff = (element) => {
    const range = document.createRange();
    const texts = [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    const boxes = texts.map((node) => (range.selectNode(node), range.getBoundingClientRect()));
    return !clips(element) && boxes.some(({ left, right }) => left < width - 1 && right > width + 1);
  };
  const sticksOut = (element) => element.getBoundingClientRect().right > width + 1 || cutOff(element);
  const find = (test) =>
    [...body.querySelectorAll("*")].find(
      (element) => test(element) && element.checkVisibility({ visibilityProperty: true }) && !isContained(element),
    );
  const name = (element) => `<${element.localName}${element.id && ` id="${element.id}"`}>`;

  // A page that hides its overflow may keep a closed drawer out there, but must not cut text in two.
  const hides = [root, body].some((element) => ["hidden", "clip"].includes(getComputedStyle(element).overflowX));
  const excess = (document.scrollingElement ?? root).scrollWidth - width;
  let overflow = null;
  if (hides) {
    const culprit = find(cutOff);
    overflow = culprit && `the text of ${name(culprit)} is cut off at the right edge`;
  } else if (excess > 0) {
    overflow = `${name(find(sticksOut) ?? body)} overflows the page by ${excess} px`;
  }
  return { overflow, hasText: wanted === null || plain(body.innerText ?? "").includes(plain(wanted).trim()) };
}
