// A conversation: how it stands, where its time went, and then each turn as what it added.

const STATES = {
  waiting: "waiting for the model's first token",
  thinking: "the model is thinking",
  writing: "the model is writing",
  holding: "the model is writing what may be a call, which callmend holds until it is whole",
  retrying: "callmend is asking again",
};
const PLAIN_OUTCOMES = ["native", "recovered", "repaired", "retried", "text"];
const MOST_CALLS = 8;

const isSideRequest = (turn) => turn.marks.includes("side request");

/**
 * Collects turns into the conversations that the server named, the latest to begin first.
 * Each turn gets its `conversation`, its `name` and the `previous` step.
 */
function conversationsOf(turns) {
  const oldestFirst = turns.toSorted((a, b) => a.time - b.time);
  const conversations = [];
  for (const [id, own] of Map.groupBy(oldestFirst, (turn) => turn.conversation_id)) {
    const conversation = { id, turns: own, steps: [], holds: own.map((turn) => turn.id) };
    for (const turn of own) {
      turn.conversation = conversation;
      turn.previous = isSideRequest(turn) ? null : conversation.steps.at(-1);
      if (!isSideRequest(turn)) conversation.steps.push(turn);
      turn.number = isSideRequest(turn) ? null : conversation.steps.length;
      turn.name = turn.number ? `Turn ${turn.number}` : "Side request";
    }
    conversations.push(conversation);
  }
  return conversations.reverse();
}

/** Finds the turn that says how a conversation stands. A side request, as for a title, must not hide a stall. */
function latestStepOf({ turns, steps }) {
  return steps.findLast((turn) => turn.is_running) ?? steps.at(-1) ?? turns.at(-1);
}

const titleOf = ({ turns }) => turns.find((turn) => turn.task)?.task ?? "(no prompt)";

/** Says why a turn ended as it did, or what it is doing. */
function statusOf(turn) {
  if (!turn.is_running) return turn.why;
  if (turn.outcome === "waiting" && !turn.is_streamed) return "waiting for the reply, which is not streamed";
  if (turn.outcome === "retrying") return `${STATES.retrying}, because ${turn.attempts.at(-1).why}`;
  return STATES[turn.outcome];
}

function headlineOf(conversation) {
  const last = latestStepOf(conversation);
  if (last.is_running) return `${last.name}: ${statusOf(last)}`;
  const awaitsResult = last.outcome === "failed" ? last.has_fitting_call : last.calls.length;
  if (awaitsResult) return `${last.name} gave the agent a call, and its result has not come back`;
  const verb = ["text", "refused"].includes(last.outcome) ? "Ended" : "Stopped";
  return `${verb} at ${last.name.toLowerCase()}: ${last.why}`;
}

/** Draws a view that stays up to date: its `update` draws anew only the parts that changed. */
function drawConversation(conversation, visitedId) {
  const view = h("div.conversation");
  const jumpTo = (turn) => view.querySelector(`#card-${turn.id}`).scrollIntoView({ block: "start" });
  let parts = new Map();
  view.update = (latest) => {
    const { turns } = latest;
    const oldParts = parts;
    parts = new Map();
    const add = (key, draw) => parts.set(key, oldParts.get(key) ?? draw());
    const running = turns.filter((turn) => turn.is_running);
    const extent = `${turns[0].id} ${turns.length} ${running.length}`;
    const progress = running.map((turn) => turn.seconds);
    add(`head ${extent} ${progress}`, () => drawConversationHead(latest));
    add(`findings ${extent} ${running.map((turn) => turn.marks)}`, () => drawFindings(turns, jumpTo));
    add(`time ${extent} ${progress}`, () => drawTimeChart(turns, jumpTo));
    for (const turn of turns) {
      add(`${turn.id} ${turn.name} ${turn.is_running && turn.seconds}`, () => drawCard(turn, turn.id === visitedId));
    }
    arrange(view, [...parts.values()]);
  };
  view.update(conversation);
  return view;
}

function drawConversationHead(conversation) {
  const { turns, steps } = conversation;
  const last = latestStepOf(conversation);
  const facts = {
    Task: excerptOf(titleOf(conversation)),
    Started: momentOf(turns[0].time),
    Client: turns[0].client,
    Model: last.model,
    Turns: number(steps.length),
    Tokens: describeTokens(turns.flatMap((turn) => turn.attempts)),
  };
  return drawHead(last.outcome, headlineOf(conversation), facts);
}

/** Lists the turns that a user would look for, by their marks. */
function drawFindings(turns, jumpTo) {
  const prices = {
    "cache lost": (turn) => turn.cache_loss.seconds,
    "asked again": (turn) => secondsByActivity(turn).retries,
  };
  const drawLink = (turn) => {
    const attributes = { onclick: () => jumpTo(turn), "aria-label": `Go to ${turn.name.toLowerCase()}` };
    return h("button.jump", attributes, turn.number ?? "side request");
  };
  const drawFinding = ([mark, words]) => {
    const marked = turns.filter((turn) => turn.marks.includes(mark));
    if (!marked.length || mark === "side request") return null;
    const seconds = prices[mark] && sum(marked, prices[mark]);
    const place = marked.length > 1 ? " in turns " : " in turn ";
    const price = seconds && ` That cost ${duration(seconds)}.`;
    return h("li", { "data-kind": mark }, h("b", words), place, several(marked, drawLink, 12), price);
  };
  return h("ul.findings", Object.entries(news.marks).map(drawFinding));
}

const drawLine = (label, ...children) => {
  return h("div.line", { "data-line": label }, h("span.role", label), h("div", children));
};

function drawCard(turn, isVisited) {
  const attributes = {
    id: `card-${turn.id}`,
    "data-kind": turn.outcome,
    "data-side": isSideRequest(turn) && "",
    "data-running": turn.is_running && "",
    "data-in-sight": isVisited && "",
  };
  const bar = h(
    "div.bar",
    h("a", { href: browser.link(turn.id), title: "Open this turn" }, turn.name),
    badge(turn.outcome),
    turn.marks.includes("repeated call") && h("span.faint", "the same call again"),
    h("span.actions", h("b", duration(turn.seconds))),
  );
  const main = mainAttemptOf(turn);
  const hasRetried = turn.attempts.length > 1 && !turn.is_running;
  return h(
    "section.turn",
    attributes,
    bar,
    turn.marks.includes("compacted") && h("p.notice.compacted", `${news.marks.compacted} before this turn.`),
    turn.cache_loss && drawCacheLoss(turn),
    drawExchange(turn),
    drawStatus(turn),
    main && h("p.cost.faint", describeCost(main, turn)),
    hasRetried && h("p.cost.retried", describeRetries(turn)),
  );
}

/** Draws what came in, and what the client got in return. */
function drawExchange(turn) {
  const showsThought = turn.thought && (turn.is_running || !turn.said);
  const drawCallLine = (call) => drawLine("call", h("code", h("b", call.name), " ", call.arguments));
  const moreCalls = turn.calls.length - MOST_CALLS;
  return [
    turn.added.map(({ role, text }) => drawLine(role, h("p.said", text || "(empty)"))),
    showsThought && drawLine("thought", h("p.said", turn.thought)),
    turn.said && drawLine("model", h("p.said", turn.said)),
    turn.calls.slice(0, MOST_CALLS).map(drawCallLine),
    moreCalls > 0 && h("p.faint", `And ${counted(moreCalls, "more call")}.`),
  ];
}

function drawStatus(turn) {
  if (turn.is_running) return h("p.status", `${capital(statusOf(turn))}…`);
  if (turn.failed_calls.length) return turn.failed_calls.map(drawFailedCall);
  return !PLAIN_OUTCOMES.includes(turn.outcome) && h("p.status", `${capital(turn.why)}. `, turn.error);
}

function drawFailedCall({ name, because, detail }) {
  const addsNothing = detail.toLowerCase().includes(because);
  const subject = name ? h("code", name) : "A call";
  return h("p.status.unrun", subject, ` did not run, because ${because}. `, !addsNothing && h("span.faint", detail));
}
