/** The suggested tags, each with a way to accept it, to reject it and to ask why. */
class SuggestionList {
  list = element("ul", { class: "suggestions", part: "suggestions", "aria-label": "Suggested tags" });
  #owner;
  #debouncer = new Debouncer();
  #hits = [];

  /** `owner` must have `add(hit)`, `reject(hit)`, `explain(hit, signal)` and `focus()`. */
  constructor(owner) {
    this.#owner = owner;
  }

  get tags() {
    return this.#hits.map((hit) => hit.tag);
  }

  remove(tag) {
    this.show(this.#hits.filter((hit) => !sameTag(hit.tag, tag)));
  }

  /** Replaces the list. The focus stays on its tag, or else at its position, so that a keyboard user can go on. */
  show(hits) {
    const focused = this.list.querySelector(":focus");
    const before = [...this.list.children].indexOf(focused?.closest("li"));
    const after = hits.findIndex((hit) => hit.tag === this.#hits[before]?.tag);
    this.#debouncer.cancel();
    this.#hits = hits;
    this.list.replaceChildren(...hits.map((hit) => this.#renderRow(hit)));
    if (!focused) return;
    const row = this.list.children[after < 0 ? Math.min(before, hits.length - 1) : after];
    (row?.querySelector(`.${focused.className}`) ?? this.#owner).focus();
  }

  #renderRow(hit) {
    const score = hit.score.toFixed(2);
    const bar = element("span", { class: "bar" });
    bar.style.setProperty("--_score", hit.score);
    const parts = [element("bdi", {}, hit.tag, ...(hit.new ? [" ", element("small", {}, "new")] : [])), bar, element("span", { class: "score" }, score)];
    const panel = element("div", { class: "explanation", "aria-live": "polite" });
    const why = button("why", `Why ${hit.tag}?`, () => this.#toggleExplanation(hit, why, panel), "Why?");
    why.ariaExpanded = false;
    const accept = button("accept", `Add ${hit.new ? "the new tag " : ""}${hit.tag}, score ${score}`, () => this.#owner.add(hit), ...parts);
    const reject = button("reject", `Reject ${hit.tag}`, () => this.#owner.reject(hit), "×");
    return element("li", {}, accept, why, reject, panel);
  }

  /** Explanations are fetched one at a time and on request, since each costs as much as several dozen suggestions. */
  #toggleExplanation(hit, why, panel) {
    const opening = why.ariaExpanded !== "true";
    this.#debouncer.cancel();
    for (const other of this.list.querySelectorAll(".why")) other.ariaExpanded = opening && other === why;
    for (const other of this.list.querySelectorAll(".explanation")) other.replaceChildren();
    if (!opening) return;
    panel.append("Loading…");
    this.#debouncer.schedule(
      0,
      (signal) => this.#owner.explain(hit, signal),
      (explanation) => panel.replaceChildren(renderExplanation(explanation)),
      (error) => panel.replaceChildren(`No explanation: ${error.message}`),
    );
  }
}

/** Lays out an explanation for a person to read. */
function renderExplanation(why) {
  if (why?.isNew) return "This phrase of the post is not a tag yet.";
  const marked = (texts) => texts.flatMap((text) => [element("mark", { dir: "auto" }, text), " "]);
  const uses = (history) => [`on ${history.uses} earlier post${history.uses === 1 ? "" : "s"}`];
  const similar = (post) => (post.id ? `#${post.id}` : `row ${post.row}`);
  const rows = [
    why?.words.length && ["Words", marked(why.words.map((each) => each.word))],
    why?.words.length && ["Without them", [`it would score ${why.score_without_words.toFixed(2)}`]],
    why?.known.length && ["Your tags", marked(why.known.map((each) => each.tag))],
    why?.user && ["You used it", uses(why.user)],
    why?.item && ["This item had it", uses(why.item)],
    why?.similar_posts.length && ["Similar posts", [why.similar_posts.map(similar).join(", ")]],
  ].filter(Boolean);
  if (!rows.length) return "No single word or tag of this post decides it.";
  return element("dl", {}, ...rows.flatMap(([name, parts]) => [element("dt", {}, name), element("dd", {}, ...parts)]));
}
