import { call, inTurn, picture, showError } from "./client.js";
import { button, heading, make, note } from "./dom.js";

const KINDS = { new: "new tag", unconfirmed: "added by apply", doubtful: "doubtful", missing: "missing" };
/** Reasons cost dozens of suggestions, so none are asked for a post that is passed over at once. */
const REASONS_DELAY_MS = 250;

const key = (text) => make("kbd", { ariaHidden: "true" }, text);
let reasonsRequest = Promise.resolve();

/** Go through a queue. The address holds the post's row, so that a reload comes back to it. */
export async function queueView(view, start, queue) {
  const rows = await call(`queues/${queue}`);
  let at, card, ahead;

  /** Fetch the next post now, and again after each decision, so that moving on never waits for the model. */
  function fetchAhead() {
    const slot = ahead;
    if (slot.row === undefined) return;
    slot.request = slot.request
      .then(async () => slot === ahead && (slot.post = await call(`posts/${slot.row}`)))
      .catch(() => {}); // Moving on asks again, and shows the error.
  }

  /** A post leaves its queue once it is decided, so it may have to be put back. */
  function locate(row) {
    if (!rows.includes(row)) {
      const later = queue === "untagged" ? rows.findIndex((other) => other > row) : 0;
      rows.splice(later < 0 ? rows.length : later, 0, row);
    }
    return rows.indexOf(row);
  }

  async function show(position) {
    const row = rows[position];
    const ready = ahead?.row === row && ahead?.post;
    const post = row === undefined ? null : ready || (await call(`posts/${row}`));
    if (!view.isConnected) return;
    [at, card] = [position, post && makeCard(post, fetchAhead)];
    ahead = { row: rows[at + 1], request: Promise.resolve() };
    history.replaceState(null, "", post ? `#${queue}/${row}` : `#${queue}`);
    const back = button("", () => move(-1), "Back ", key("←"));
    back.disabled = !at;
    const place = make(
      "span.soft",
      {},
      post && `${(at + 1).toLocaleString("en")} of ${rows.length.toLocaleString("en")}`,
    );
    const next = post && button(".primary", () => move(1), "Next ", key("Enter"));
    view.replaceChildren(card?.element ?? makeEnd(rows.length), make("footer", {}, back, place, next));
    scrollTo(0, 0);
    fetchAhead();
  }

  const move = (step) => inTurn(() => at + step >= 0 && at + step <= rows.length && show(at + step));
  await show(start ? locate(Number(start)) : 0);
  view.onUndo = (undone) => {
    ahead.row = undefined;
    return show(undone.length === 1 ? locate(undone[0]) : at);
  };
  view.onKey = (event) => {
    const digit = event.code.match(/^(?:Digit|Numpad)([1-9])$/)?.[1];
    if (digit) event.repeat || inTurn(() => card?.toggle(digit - 1, !event.shiftKey));
    else if (event.key === "ArrowRight" || (event.key === "Enter" && !event.target.matches("button, a")))
      move(1);
    else if (event.key === "ArrowLeft") move(-1);
    else if (event.key.toLowerCase() === "t") view.querySelector("input")?.focus();
    else return;
    event.preventDefault();
  };
}

function makeEnd(length) {
  const link = make("a", { href: "#changes" }, "See the changes");
  return make(
    "section.panel",
    {},
    make("h2", {}, length ? "That was the last post" : "This queue is empty"),
    link,
  );
}

function makeCard(post, onDecided) {
  const [list, similar] = [make("ol.choices", { ariaLabel: "Suggestions" }), make("div.similar")];

  async function save(choice, accepted) {
    await call(`decide?first=${encodeURIComponent(post.first)}`, [[post.row, choice.tag, accepted]]);
    onDecided();
    choice.accepted = accepted;
    choice.draw?.();
  }
  const toggle = (choice, verdict) => choice && save(choice, choice.accepted === verdict ? null : verdict);

  function verdictButton(selector, choice, verdict, ...children) {
    // The second click of a double click would take the first one back.
    const onclick = (event) => event.detail > 1 || inTurn(() => toggle(choice, verdict));
    const element = button(selector, onclick, ...children);
    element.ariaLabel = `${verdict ? "Accept" : "Reject"} ${choice.tag}`;
    const drawOthers = choice.draw;
    choice.draw = () => (drawOthers?.(), (element.ariaPressed = choice.accepted === verdict));
    choice.draw();
    return element;
  }

  function addChoice(choice, index) {
    choice.note = make("small", { dir: "auto" }, choice.reason);
    const name = make(
      "span",
      {},
      make("bdi", {}, choice.tag),
      KINDS[choice.kind] && make("i", {}, KINDS[choice.kind]),
    );
    const score = make("span.score", {}, choice.score?.toFixed(2));
    const accept = verdictButton(
      ".accept",
      choice,
      true,
      key(index < 9 ? `${index + 1}` : ""),
      name,
      score,
      choice.note,
    );
    list.append(make("li", {}, accept, verdictButton(".reject", choice, false, "✕")));
  }

  async function addTyped(tag) {
    const isSame = (other) => other.tag.toLowerCase() === tag.toLowerCase();
    const listed = [...post.choices, ...post.tags].find(isSame);
    const choice = listed ?? { tag };
    await save(choice, true);
    if (!listed) addChoice(choice, post.choices.push(choice) - 1);
  }

  async function showReasons() {
    const choices = post.choices.filter((choice) => ["suggested", "unconfirmed"].includes(choice.kind));
    if (!list.isConnected || !choices.length) return;
    const reasons = await call(
      `posts/${post.row}/reasons`,
      choices.map((choice) => choice.tag),
    );
    const words = new Map(reasons.words);
    for (const { tag, note } of choices)
      note.textContent =
        words
          .get(tag)
          ?.map((word) => `“${word}”`)
          .join(" ") ?? "";
    const item = (other) =>
      make("li", { dir: "auto" }, heading(other), " ", make("small", {}, other.tags.join(", ")));
    if (reasons.similar.length)
      similar.append(make("h3", {}, "Similar posts"), make("ul", {}, reasons.similar.map(item)));
  }

  post.choices.forEach(addChoice);
  setTimeout(() => (reasonsRequest = reasonsRequest.then(showReasons).catch(showError)), REASONS_DELAY_MS);
  const chips = post.tags.map((own) =>
    verdictButton(".chip.reject", own, false, make("bdi", {}, own.tag), " ✕"),
  );
  const article = make(
    "article.panel",
    {},
    make("small", { dir: "auto" }, post.name),
    post.title && make("h2", { dir: "auto" }, post.title),
    chips.length && make("div.chips", {}, chips),
    post.has_picture && picture(post),
    post.text && make("div.text", { dir: "auto", tabIndex: 0 }, post.text),
  );
  const keys = make(
    "p.keys.soft",
    {},
    key("1"),
    " accepts, ",
    key("Shift 1"),
    " rejects, ",
    key("T"),
    " types a tag",
  );
  const empty = !post.choices.length && note("No suggestions yet.");
  const aside = make("aside", {}, empty, list, makeTagField(addTyped), keys);
  return {
    element: make("div.card", {}, article, aside, similar),
    toggle: (index, verdict) => toggle(post.choices[index], verdict),
  };
}

/** A field for another tag, with completion. Enter adds the tag, and gives the keys back to the post. */
function makeTagField(add) {
  const options = make("datalist", { id: "completions" });
  const label = "Add another tag";
  const input = make("input", {
    ariaLabel: label,
    placeholder: label,
    autocomplete: "off",
    autocapitalize: "none",
  });
  input.setAttribute("list", options.id);
  input.addEventListener("keydown", (event) => event.key === "Escape" && input.blur());
  input.oninput = async () => {
    const prefix = input.value;
    const tags = prefix ? await call(`completions?prefix=${encodeURIComponent(prefix)}`).catch(() => []) : [];
    if (prefix === input.value) options.replaceChildren(...tags.map((value) => make("option", { value })));
  };
  function onsubmit(event) {
    event.preventDefault();
    const typed = input.value.trim();
    const spelt = [...options.children].find(({ value }) => value.toLowerCase() === typed.toLowerCase());
    input.blur();
    if (typed) inTurn(async () => (await add(spelt?.value ?? typed), (input.value = "")));
  }
  return make("form", { onsubmit }, input, options, make("button", {}, "Add"));
}
