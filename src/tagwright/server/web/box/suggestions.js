/** The suggested tags, each with a way to accept it, to reject it and to ask why. */
class Suggestions {
  list = element("ul", { class: "suggestions", part: "suggestions", "aria-label": "Suggested tags" });
  #owner;
  #latest = new Latest();
  #hits = [];

  /** The owner has `add(hit)`, `reject(hit)`, `explain(hit, signal)` and `focus()`. */
  constructor(owner) {
    this.#owner = owner;
  }

  get tags() {
    return this.#hits.map((hit) => hit.tag);
  }

  drop(tag) {
    this.show(this.#hits.filter((hit) => !sameTag(hit.tag, tag)));
  }

  /** The focus stays with its tag, or else in its place, so that a keyboard user can go straight on. */
  show(hits) {
    const focused = this.list.querySelector(":focus");
    const before = [...this.list.children].indexOf(focused?.closest("li"));
    const after = hits.findIndex((hit) => hit.tag === this.#hits[before]?.tag);
    this.#latest.cancel();
    this.#hits = hits;
    this.list.replaceChildren(...hits.map((hit) => this.#row(hit)));
    if (!focused) return;
    const row = this.list.children[after < 0 ? Math.min(before, hits.length - 1) : after];
    (row?.querySelector(`.${focused.className}`) ?? this.#owner).focus();
  }

  #row(hit) {
    const score = hit.score.toFixed(2);
    const bar = element("span", { class: "bar" });
    bar.style.setProperty("--_score", hit.score);
    const parts = [element("bdi", {}, hit.tag), bar, element("span", { class: "score" }, score)];
    const panel = element("div", { class: "reasons", "aria-live": "polite" });
    const why = button("why", `Why ${hit.tag}?`, () => this.#toggle(hit, why, panel), "Why?");
    why.ariaExpanded = false;
    const accept = button("accept", `Add ${hit.tag}, score ${score}`, () => this.#owner.add(hit), ...parts);
    const reject = button("reject", `Reject ${hit.tag}`, () => this.#owner.reject(hit), "×");
    return element("li", {}, accept, why, reject, panel);
  }

  /** One at a time, and only when asked, since an explanation costs the server a hundred suggestions. */
  #toggle(hit, why, panel) {
    const opening = why.ariaExpanded !== "true";
    this.#latest.cancel();
    for (const other of this.list.querySelectorAll(".why")) other.ariaExpanded = opening && other === why;
    for (const other of this.list.querySelectorAll(".reasons")) other.replaceChildren();
    if (!opening) return;
    panel.append("Looking…");
    this.#latest.ask(
      0,
      (signal) => this.#owner.explain(hit, signal),
      (explanation) => panel.replaceChildren(reasons(explanation)),
      (error) => panel.replaceChildren(`No explanation: ${error.message}`),
    );
  }
}
