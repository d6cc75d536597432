// What turns cost, in time and in tokens, and what a lost cache added to that.

const ACTIVITIES = {
  reading: "Waiting for the first token",
  writing: "Writing",
  whole: "Reading and writing, not streamed",
  retries: "callmend's retries",
  probes: "callmend's probes and parsing",
  agent: "The agent and its tools",
};
const MOST_COLUMNS = 120;

const sum = (items, value) => items.reduce((total, item) => total + (value(item) ?? 0), 0);

/** Gives the attempt whose reply the client saw. The others were rejected, or added to it. */
const mainAttemptOf = (turn) => turn.attempts[turn.main_attempt];
const retriesOf = (turn) => turn.attempts.filter((_, position) => position !== turn.main_attempt);

/** Splits a turn's seconds by activity. The time before it counts only if the agent, not its user, was busy. */
function secondsByActivity(turn) {
  const { previous } = turn;
  const main = mainAttemptOf(turn);
  const retries = sum(retriesOf(turn), (attempt) => attempt.seconds);
  const inEngine = main?.seconds ?? 0;
  const reading = main?.first_token_seconds ?? inEngine;
  const pause = previous?.calls.length ? turn.time - previous.time - previous.seconds : 0;
  const model = turn.is_streamed ? { reading, writing: Math.max(0, inEngine - reading) } : { whole: inEngine };
  return { ...model, retries, probes: Math.max(0, turn.seconds - retries - inEngine), agent: Math.max(0, pause) };
}

function describeTokens(attempts) {
  const usages = attempts.map((attempt) => attempt.usage).filter(Boolean);
  if (!usages.length) return "";
  const total = (name) => number(sum(usages, (usage) => usage[name]));
  const countsCache = usages.some((usage) => usage.cached_tokens != null);
  const cached = countsCache ? `${total("cached_tokens")} cached` : "cache not reported";
  return `${total("prompt_tokens")} prompt (${cached}), ${total("completion_tokens")} written`;
}

/** Puts one attempt's time and tokens in a line. */
function describeCost(attempt, turn) {
  const facts = [];
  const hasFirstToken = turn.is_streamed && attempt.first_token_seconds != null;
  if (hasFirstToken) facts.push(`First token after ${duration(attempt.first_token_seconds)}`);
  else if (attempt.usage?.prompt_seconds) facts.push(`Prompt read in ${duration(attempt.usage.prompt_seconds)}`);
  if (attempt.usage) facts.push(`Tokens: ${describeTokens([attempt])}`);
  else if (hasFirstToken && !turn.is_running) facts.push("The stream had no count of tokens");
  return facts.join(" · ");
}

function describeRetries(turn) {
  const reasons = new Set(turn.attempts.slice(1).map((attempt) => attempt.why));
  const tokens = describeTokens(retriesOf(turn));
  const cost = duration(secondsByActivity(turn).retries) + (tokens && ` and these tokens: ${tokens}`);
  return `callmend asked again, because ${[...reasons].join(", then because ")}. That cost ${cost}.`;
}

/** Draws where a conversation's time went: in all, and then with a column for each turn. */
function drawTimeChart(turns, jumpTo) {
  const spent = turns.map(secondsByActivity);
  const lengths = spent.map((own) => sum(Object.values(own), (seconds) => seconds));
  const longest = Math.max(...lengths);
  const columns = turns.map((turn, at) => drawColumn(turn, spent[at], lengths[at], longest, jumpTo));
  return h(
    "section.spending",
    h("h3", "Where the time went"),
    drawLegend(spent),
    turns.length > 1 && h("div.columns", { "aria-hidden": "true" }, columns.slice(-MOST_COLUMNS)),
  );
}

function drawLegend(spent) {
  const totals = Object.keys(ACTIVITIES).map((kind) => ({ kind, seconds: sum(spent, (own) => own[kind]) }));
  const all = sum(totals, (total) => total.seconds);
  const shown = totals.filter((total) => total.seconds > all / 200).sort((a, b) => b.seconds - a.seconds);
  const drawTotal = ({ kind, seconds }) => {
    const share = h("span.faint", ` ${Math.round((100 * seconds) / all)}%`);
    return h("li", { "data-kind": kind }, h("b", duration(seconds)), ` ${ACTIVITIES[kind]}`, share);
  };
  return h("ul.legend", shown.map(drawTotal));
}

/** The page's policy admits no style attributes, so sizes are set on the elements. */
function drawColumn(turn, spent, length, longest, jumpTo) {
  const bar = h("span");
  bar.style.height = `${(100 * length) / longest}%`;
  for (const kind of Object.keys(ACTIVITIES).filter((kind) => spent[kind] > 0)) {
    const segment = h("i", { "data-kind": kind });
    segment.style.flexGrow = spent[kind] * 1000;
    bar.append(segment);
  }
  const dot = ["call failed", "request failed", "cache lost"].find((mark) => turn.marks.includes(mark));
  const title = [turn.name, duration(length), turn.outcome, ...turn.marks].join(", ");
  return h("div.column", { title, "data-kind": dot, onclick: () => jumpTo(turn) }, bar);
}

/** Draws a loss that cache.py found. */
function drawCacheLoss(turn) {
  const { tokens, seconds, cause, other_turn: otherId, excerpt, is_timed: isTimed } = turn.cache_loss;
  const other = turnOf(otherId)?.conversation;
  const otherName = other && other !== turn.conversation && excerptOf(titleOf(other));
  const link = otherName && [" It was ", h("a", { href: `#${other.id}` }, `“${otherName}”`), "."];
  const verb = turn.is_running ? "has to read" : "read";
  const price = seconds && !turn.is_running ? `, which cost ${duration(seconds)}` : "";
  const evidence = isTimed && " This is judged by time, since the engine does not count cached tokens.";
  return h(
    "div.notice.loss.stack",
    h("p", h("b", "Cache lost. "), cause || "callmend saw no cause for it.", link),
    h("p", `The engine ${verb} about ${counted(tokens, "token")} again${price}.`, evidence),
    excerpt && fold("Show the place", () => drawDifference(...excerpt)),
  );
}

const excerptOf = (text) => (text.length > 80 ? `${text.slice(0, 80)}…` : text);

function drawDifference(shared, before, after) {
  const line = (mark, rest) => h("div", { "data-mark": mark }, shared, h("b", rest), !(shared + rest) && "(nothing)");
  return h("pre.diff", line("-", before), line("+", after));
}
