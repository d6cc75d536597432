// One turn, from turn.py, in the order in which it happened.

const APIS = { openai: "Chat Completions", ollama: "Ollama", responses: "Responses", anthropic: "Messages" };
const MOST_JSON_CHARACTERS = 50000;

/** Says how the model had made its calls before this turn. */
function habitOf(turn) {
  const inWords = (form) => {
    if (form === "engine") return "parsed by the engine";
    const rule = form.replace(/^elsewhere:/, "");
    return `as text, by rule ${rule}${rule === form ? "" : " (in another conversation)"}`;
  };
  return mainAttemptOf(turn)?.habit.map(inWords).join(" or ");
}

function drawNeighbours(turn) {
  const { conversation } = turn;
  const link = (target, words) => target && h("a", { href: browser.link(target.id) }, words);
  const position = conversation.holds.indexOf(turn.id);
  const place = turn.number ? `turn ${turn.number} of ${conversation.steps.length}` : "a side request";
  return h(
    "p.steps",
    link(conversation, `↑ Its conversation: ${place}`),
    link(conversation.turns[position - 1], "← Previous"),
    link(conversation.turns[position + 1], "Next →"),
  );
}

function drawRunningTurn(turn) {
  const view = h("div.running");
  view.update = (latest) => fill(view, drawNeighbours(latest), drawCard(latest));
  return view.update(turn);
}

/** `summary` is what the list has of the turn, and `details` is the rest. */
function drawTurn(summary, details) {
  const attempts = summary.attempts.map((attempt, position) => ({ ...attempt, ...details.attempts[position] }));
  const turn = { ...summary, ...details, attempts };
  const facts = {
    Time: momentOf(turn.time),
    Client: turn.client,
    Model: turn.model,
    Route: turn.path,
    Duration: duration(turn.seconds),
    Turn: turn.id,
    "Its calls so far": habitOf(turn),
  };
  const actions = [
    copyButton("Copy link", () => new URL(`#${turn.id}`, location).href),
    turn.request && copyButton("Copy as curl", () => curlOf(turn)),
    turn.request?.is_blanked && h("span.faint", "A key in the body is replaced by [key]"),
  ];
  return [
    drawNeighbours(turn),
    drawHead(turn.outcome, capital(turn.why), facts, actions),
    turn.observe && h("p.notice", "callmend only observed this turn. The verdicts say what it would have done."),
    turn.cache_loss && drawCacheLoss(turn),
    drawStep("The client sent", APIS[turn.dialect], drawRequest(turn.request)),
    attempts.map((_, position) => [drawChanges(turn, position), drawAnswer(turn, position)]),
    drawStep("The client got", "", drawResult(turn), turn.failed_calls.map(drawFailedCall)),
  ];
}

const foldedJson = (label, text) => fold(label, () => h("pre", clipped(text, MOST_JSON_CHARACTERS)));

function drawRequest(request) {
  if (!request) return h("p.faint", "The request was too large to keep. Raise max_inspector_bytes to see the next.");
  const { messages, tools, body } = request;
  const earlier = messages.slice(0, -1);
  const folds = h(
    "div.folds",
    earlier.length && fold(counted(earlier.length, "earlier message"), () => several(earlier, drawMessage)),
    tools.length ? fold(counted(tools.length, "tool"), () => several(tools, drawTool)) : h("span.faint", "No tools"),
    foldedJson("JSON", body),
  );
  return [messages.slice(-1).map(drawMessage), folds];
}

function drawTool(tool) {
  const parameters = Object.keys(tool.function?.parameters?.properties ?? {});
  return h("code", h("b", tool.function?.name ?? tool.name ?? tool.type), `(${parameters.join(", ")})`);
}

/** Draws how an attempt's request differs from the client's, or from that of the attempt before it. */
function drawChanges(turn, position) {
  const attempt = turn.attempts[position];
  const drawDiff = (lines) => lines.length && h("pre.diff", several(lines, drawDiffLine, 16));
  return drawStep(
    position ? "callmend asked again" : "callmend changed",
    chips([...new Set([attempt.reason, ...attempt.quirks])]),
    h("p", describeChanges(turn, position).join(" ")),
    drawDiff(attempt.settings),
    drawDiff(attempt.diff),
    attempt.body && foldedJson("The body that the engine got", attempt.body),
  );
}

function drawDiffLine(line) {
  const mark = line[0];
  const text = mark === " " ? excerptOf(line.slice(1)) : clipped(line.slice(1), 600);
  return h("div", { "data-mark": mark }, mark === "@" ? "⋯" : text);
}

function describeChanges(turn, position) {
  const attempt = turn.attempts[position];
  const isTranslated = !position && !turn.path.endsWith(attempt.route);
  const sentences = [];
  if (position) sentences.push(`Why: ${attempt.why}.`);
  if (isTranslated) sentences.push(`The request was translated for ${attempt.route}.`);
  if (attempt.diff.length || attempt.settings.length) sentences.push(...attempt.rewrites);
  if (attempt.context) sentences.push(`It asked for a context of ${number(attempt.context)} tokens.`);
  if (!turn.request || attempt.diff.length) return sentences;

  if (isTranslated) sentences.push("Its messages and tools were not rewritten beyond that.");
  if (attempt.settings.length) sentences.push("These fields differ:");
  else if (position) sentences.push("The request was the same.");
  else if (!isTranslated) sentences.push("Nothing. The engine got the request as it was.");
  return sentences;
}

function drawAnswer(turn, position) {
  const attempt = turn.attempts[position];
  const { status, error, seconds, choices } = attempt;
  const hasOutput = (reply) => [reply.content, reply.reasoning, reply.engine_calls, reply.hidden].flat().length > 0;
  const drawChoice = (reply, choice) => {
    return (!error || hasOutput(reply)) && drawEditable(turn, reply, { attempt: position, choice });
  };
  const replies = choices.map(drawChoice);
  const drawEnvelope = (text) => text && fold("As written, in its envelope", () => h("pre", clipped(text)));
  let title = "The engine did not answer";
  if (replies.some(Boolean)) title = "The model wrote";
  else if (status) title = `The engine answered ${status}`;
  const costs = [duration(seconds), describeCost(attempt, turn)].filter(Boolean).join(" · ");
  return drawStep(title, costs, attempt.written?.map(drawEnvelope), replies, error && drawError(error));
}

function drawResult({ got, error, outcome }) {
  if (outcome === "abandoned") return h("p.faint", "No more than the text streamed before it left.");
  const drawChoice = ({ content, calls }) => [content.trim() && h("pre", clipped(content)), several(calls, drawCall)];
  const parts = nodes([got.map(drawChoice), error && drawError(error)]);
  return parts.length ? parts : h("p.faint", "An empty reply.");
}

/** Writes a command that sends the turn again. The body is indented JSON, so no line of it ends the here-document. */
function curlOf(turn) {
  const url = `'${(BASE + turn.path).replaceAll("'", "'\\''")}'`;
  const key = news.needs_key ? ' -H "Authorization: Bearer $CALLMEND_API_KEY"' : "";
  const command = `curl -N ${url} -H 'Content-Type: application/json'${key} --data-binary @-`;
  return `${command} <<'REQUEST'\n${visible(turn.request.body)}\nREQUEST\n`;
}

/** Browsers offer the clipboard only on localhost and https. Elsewhere the text is shown, ready to copy. */
function copyButton(label, text) {
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text());
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = label), 1500);
    } catch {
      $("#copy textarea").value = text();
      $("#copy").showModal();
      $("#copy textarea").select();
    }
  };
  const button = h("button", { onclick: copy, "aria-live": "polite" }, label);
  return button;
}
