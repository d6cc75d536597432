// Everything on a page is built with `h`, which takes text only as text.

// Controls, direction overrides and lone surrogates would hide or reorder the text around them.
const UNSEEN = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]/gu;
const MOST_CHARACTERS = 2000;
const MOST_ITEMS = 60;

const $ = (selector) => document.querySelector(selector);
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
const visible = (text) => text.replace(UNSEEN, escaped);

/** Flattens children into nodes and texts, and leaves out the empty ones. */
function nodes(children) {
  const present = children.flat(Infinity).filter(Boolean);
  return present.map((child) => (child instanceof Node ? child : visible(String(child))));
}

/** Makes an element, as in h("p.faint", { onclick }, "text", node). The attributes are optional. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const node of nodes(children)) element.append(node);
  return element;
}

/** Like `fill`, but the elements that stay are not touched, so they keep their focus and selection. */
function arrange(element, children) {
  const staying = new Set(children);
  for (const child of [...element.children]) if (!staying.has(child)) child.remove();
  children.forEach((child, at) => {
    if (child.parentNode !== element) element.insertBefore(child, element.children[at] ?? null);
  });
}

/** Makes a button that stands for the rest of something long, which is drawn only when asked for. */
function more(label, draw) {
  const show = () => button.replaceWith(fill(new DocumentFragment(), draw()));
  const button = h("button.more", { onclick: show }, label);
  return button;
}

/** Shortens a long text to its start and its end. A line counts as at least a hundred characters. */
function clipped(text, most = MOST_CHARACTERS) {
  const lines = Math.ceil(most / 100);
  if (text.length <= most && text.split("\n").length <= 2 * lines) return text;
  const head = text.slice(0, most / 2).split("\n").slice(0, lines / 2).join("\n");
  const tail = text.slice(head.length).slice(-most / 4).split("\n").slice(-lines / 4).join("\n");
  const pastSurrogatePair = (at) => (text.codePointAt(at - 1) > 0xffff ? at + 1 : at);
  const from = pastSurrogatePair(head.length);
  const to = pastSurrogatePair(text.length - tail.length);
  const rest = more(`Show ${counted(to - from, "more character")}`, () => text.slice(from, to));
  return [text.slice(0, from), rest, text.slice(to)];
}

/** Draws the first items of a list, and a button for the rest. */
function several(items, draw, most = MOST_ITEMS) {
  const rest = items.slice(most);
  const button = rest.length && more(`Show ${number(rest.length)} more`, () => several(rest, draw, 1000));
  return [items.slice(0, most).map((item) => draw(item)), button];
}

/** Makes a folded section, whose content is drawn when it is first opened. */
function fold(label, draw) {
  const open = () => {
    if (details.children.length === 1) details.append(h("div.stack", draw()));
  };
  const details = h("details", { ontoggle: open }, h("summary", label));
  return details;
}

/** Runs the latest call after a pause. The work can ask whether a later call has overtaken it. */
function debounced(work, milliseconds = 120) {
  let timer;
  return () => {
    clearTimeout(timer);
    const own = setTimeout(() => work(isLatest), milliseconds);
    const isLatest = () => own === timer;
    timer = own;
  };
}

const badge = (kind) => h("span.badge", { "data-kind": kind }, kind);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const two = (value) => String(value).padStart(2, "0");

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

function dayOf(time) {
  const date = new Date(time * 1000);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
}

const clockOf = (time) => new Date(time * 1000).toTimeString().slice(0, 8);
const momentOf = (time) => `${dayOf(time)} ${clockOf(time)}`;
