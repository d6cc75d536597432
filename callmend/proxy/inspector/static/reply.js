// The view of one reply, from reply.py, and the parts that a turn's page is made of.

function drawReply(reply) {
  const { reasoning, content, hidden, engine_calls: engineCalls, candidates } = reply;
  const pieces = [...reasoning, ...content, ...hidden];
  const dropsText = pieces.some(([text, mark]) => mark === "dropped" && text.trim());
  const note = (words) => h("p.faint", words);
  const thought = () => drawText(reasoning, candidates);
  return h(
    "div.stack.reply",
    reasoning.length && (content.length ? fold("Reasoning", thought) : [note("Only reasoning:"), thought()]),
    content.length && drawText(content, candidates),
    hidden.length && [note("The engine hid some of the model's text. This is all of it:"), drawText(hidden, candidates)],
    engineCalls.length && [note("The engine parsed:"), several(engineCalls, drawCall)],
    !pieces.length && !engineCalls.length && note("Nothing: the reply was empty."),
    reply.is_cut && h("p.notice", "The reply was cut off before the model ended it."),
    dropsText && note("Struck-out text follows a call, so the client does not get it."),
    several([...candidates.entries()], ([position, candidate]) => drawCandidate(candidate, position)),
  );
}

function drawText(pieces, candidates) {
  const drawPiece = ([text, mark]) => {
    if (mark === null) return clipped(text);
    if (mark === "dropped") return h("del", clipped(text));
    return h("mark", { "data-kind": kindOf(candidates[mark]), "data-number": mark + 1 }, clipped(text));
  };
  return h("pre", several(pieces, drawPiece, 2 * MOST_ITEMS));
}

function kindOf(candidate) {
  if (candidate.runs) return "recovered";
  return candidate.failed ? "failed" : "refused";
}

function drawCandidate(candidate, position) {
  const { name, rule, row, verdict, says, detail, repairs = [] } = candidate;
  const tags = rule === "engine" ? [] : [`rule ${rule}`, row && `row ${row}`];
  const explanation = h(
    "div.stack",
    h("p", h("strong", verdict), says && `, because ${says}.`),
    detail && h("p", clipped(detail, 1000)),
    h("code", h("b", clipped(name)), " ", clipped(candidate.arguments ?? "", 1000)),
    chips([...tags, ...repairs.map((repair) => `repair ${repair}`)]),
  );
  return h("div.candidate", { "data-kind": kindOf(candidate) }, h("span.number", position + 1), explanation);
}

const drawCall = (call) => h("pre.call", h("b", clipped(call.name)), " ", clipped(call.arguments));
const drawError = (text) => h("pre.error", clipped(text));

function chips(texts) {
  const shown = texts.filter(Boolean);
  return shown.length && h("p.chips", shown.map((text) => h("span.chip", text)));
}

function drawMessage({ role, text, calls = [] }) {
  const said = h("div.stack", text && h("p.said", clipped(text, 1200)), several(calls, drawCall));
  return h("div.message", h("span.role", role), said);
}

/** Draws the top of a view. `facts` maps a name to a value, and those without one are left out. */
function drawHead(kind, title, facts, ...actions) {
  const drawFact = ([name, value]) => value && h("div", h("dt", name), h("dd", value));
  const bar = h("div.bar", badge(kind), h("span.actions", actions));
  return h("header.head", bar, h("h2", title), h("dl", Object.entries(facts).map(drawFact)));
}

function drawStep(title, aside, ...children) {
  return h("section.step", h("div.bar", h("h3", title), h("span.actions.faint", aside)), h("div.stack", children));
}
