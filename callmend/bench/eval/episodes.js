// The list of episodes on eval's page, from the block that episodes.py packs.

async function unpacked(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

const { items, episodes } = await unpacked($("script.block").textContent);
const hasTrials = episodes.some((episode) => episode.trial > 1);

function drawWanted([words, value]) {
  const shown = value.includes("\n") ? h("pre", clipped(value)) : h("code", clipped(value));
  return h("div.wanted", words, value && [": ", shown]);
}

/** A reply as the engine gave it, before callmend did anything. */
function drawAttempt(attempt) {
  return [
    attempt.reason && h("p.faint", `Then callmend asked again (${attempt.reason}):`),
    attempt.reasoning && drawMessage({ role: "thought", text: attempt.reasoning }),
    attempt.error ? drawError(attempt.error) : drawMessage(attempt),
  ];
}

function drawResult(text, call) {
  const kind = text.startsWith("Error: ") ? "pre.result.error" : "pre.result";
  return [h("p.faint", h("code", call.name), " returned:"), h(kind, clipped(text))];
}

function drawTurn({ reply, results, attempts, why }, position, steps) {
  const lastAttempt = attempts.at(-1);
  const isEmpty = !reply.text.trim() && !reply.calls.length;
  const isLast = position === steps.length - 1;
  const isAsWritten = (attempt) => JSON.stringify([attempt.text, attempt.calls]) === JSON.stringify([reply.text, reply.calls]);
  const hasMore = attempts.length > 1 || lastAttempt.reasoning || !isAsWritten(lastAttempt);
  return drawStep(
    `Reply ${position + 1}, as the agent got it`,
    why,
    !isEmpty && h("div.done", drawMessage(reply)),
    isEmpty && (lastAttempt.error ? drawError(lastAttempt.error) : h("p.faint", "Nothing: the reply was empty.")),
    lastAttempt.is_cut && h("p.notice", "The token limit cut this reply off."),
    hasMore && fold("What the engine sent", () => attempts.map(drawAttempt)),
    results.map((text, at) => drawResult(text, reply.calls[at])),
    isLast && results.length && h("p.faint", "The episode ended here, so the model did not see this."),
  );
}

async function drawEpisode(id) {
  const episode = episodes.find((each) => each.id === id);
  if (!episode) throw new Error("This report has no such episode.");
  const { wanted, tools, opening } = items[episode.item];
  const facts = { Model: episode.model, Arm: episode.arm, Trial: hasTrials && episode.trial, Duration: duration(episode.seconds) };
  const asking = Math.max(0, opening.findLastIndex((message) => message.role === "user"));
  const background = () => [h("p", "Tools: ", h("code", tools.join(", "))), several(opening.slice(0, asking), drawMessage)];
  return [
    drawHead(episode.outcome, episode.item, facts),
    episode.fault && h("p.notice.fault", { "data-kind": "failed" }, h("strong", "Failed: "), clipped(episode.fault)),
    drawStep("Wanted", "", wanted.map(drawWanted)),
    drawStep("The model was given", "", fold("The tools and earlier messages", background), several(opening.slice(asking), drawMessage)),
    episode.steps.map(drawTurn),
  ];
}

function textsIn(value) {
  if (typeof value === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(textsIn) : [];
}

const searchTexts = new Map();

function hasWord(value, word) {
  if (!searchTexts.has(value)) searchTexts.set(value, textsIn(value).join("\n").toLowerCase());
  return searchTexts.get(value).includes(word);
}

async function searchEpisodes(words) {
  const matches = (episode) => words.every((word) => hasWord(episode, word) || hasWord(items[episode.item], word));
  return new Set(episodes.filter(matches).map((episode) => episode.id));
}

$("#replies").hidden = false;
const browser = new Browser($(".browser"), {
  nouns: ["episode", "episodes"],
  filters: {
    outcome: (episode) => episode.outcome,
    model: (episode) => episode.model,
    arm: (episode) => episode.arm,
    suite: (episode) => episode.suite,
  },
  search: searchEpisodes,
  summary: (episode) => ({
    kind: episode.outcome,
    title: episode.item,
    time: episode.arm,
    facts: [episode.model, hasTrials && `trial ${episode.trial}`, episode.fault],
    seconds: episode.seconds,
  }),
  draw: drawEpisode,
});
browser.setRows(episodes);

const showEpisodes = () => $("#replies").scrollIntoView();
if (location.hash) showEpisodes();
for (const link of document.querySelectorAll("td a")) link.addEventListener("click", showEpisodes);
