// Runs inside the page, and says whether it shows the wanted text and what reaches past its sides.
// oxlint-disable-next-line no-unused-vars -- visit.rs wraps it in a call.
function probe(wanted) {
  const root = document.documentElement;
  const body = document.body ?? root;
  const width = root.clientWidth;
  const style = (element) => element.ownerDocument.defaultView.getComputedStyle(element);
  const isRightToLeft = style(body).direction === "rtl";
  const parentOf = (node) => node.parentElement ?? node.getRootNode().host;
  const around = (element) => (element && element !== body ? [element, ...around(parentOf(element))] : []);

  function* nodesOf(node) {
    yield node;
    for (const child of [node.shadowRoot, node.contentDocument?.body, ...node.childNodes]) {
      if (child) yield* nodesOf(child);
    }
  }
  const boxOf = (node) => {
    if (node.getBoundingClientRect) return node.getBoundingClientRect();
    const range = node.ownerDocument.createRange();
    range.selectNode(node);
    return range.getBoundingClientRect();
  };
  const isShown = (node) => {
    const own = node.nodeType === Node.TEXT_NODE ? parentOf(node) : node;
    const element = [...around(own), body].find((each) => style(each).display !== "contents");
    const box = boxOf(node);
    const isReachable = box.bottom + scrollY > 0 && (isRightToLeft ? box.left < width : box.right > 0);
    return box.width > 0 && isReachable && element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
  };
  const wordsOf = (node) =>
    node.nodeType === Node.TEXT_NODE ? node.data : node.matches?.("input:not([type=password]), textarea") ? node.value : "";
  const nodes = [...nodesOf(body)];
  const texts = nodes.filter((node) => wordsOf(node).trim() && isShown(node));
  const plain = (text) => text.replace(/[\s\u00ad]/g, "").toLowerCase();
  const hasText = wanted === null || plain(texts.map(wordsOf).join("")).includes(plain(wanted));

  const beyond = ({ left, right }) => (isRightToLeft ? [-right, -left] : [left - width, right - width]);
  const isContained = (node) => around(parentOf(node)).some((each) => style(each).overflowX !== "visible");
  const isLoose = (node) => node.ownerDocument === document && !isContained(node);
  const isMoving = (node) => around(parentOf(node)).some((each) => each.getAnimations().length > 0);
  const isCutOff = (node) => {
    const [start, end] = beyond(boxOf(node));
    return start < -1 && end > 1 && isLoose(node) && !isMoving(node);
  };
  const sticksOut = (node) => node.nodeType === Node.ELEMENT_NODE && beyond(boxOf(node))[1] > 1 && isLoose(node);
  const name = (node) => (node.localName ? `<${node.localName}${node.id && ` id="${node.id}"`}>` : name(parentOf(node)));

  // A page that hides its overflow may keep a closed drawer out there, but must not cut text in two.
  const hides = [root, body].some((element) => ["hidden", "clip"].includes(style(element).overflowX));
  const excess = (document.scrollingElement ?? root).scrollWidth - width;
  const cutOff = texts.find(isCutOff);
  if (hides) return { hasText, overflow: cutOff && `the text of ${name(cutOff)} is cut off at the edge` };
  return { hasText, overflow: excess > 0 && `${name(nodes.find(sticksOut) ?? cutOff ?? body)} overflows the page by ${excess} px` };
}
