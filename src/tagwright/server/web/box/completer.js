const PAUSE_BEFORE_COMPLETING = 40;

/** The text field and its list of completions: an ARIA combobox, whose focus stays in the field. */
class Completer {
  input = element("input", {
    role: "combobox",
    "aria-autocomplete": "list",
    "aria-controls": "completions",
    "aria-expanded": "false",
    autocomplete: "off",
    autocapitalize: "none",
    spellcheck: "false",
    maxlength: 500,
    dir: "auto",
    input: (event) => this.#typed(event),
    keydown: (event) => this.#pressed(event),
    blur: () => this.#close(),
  });
  list = element("ul", {
    id: "completions",
    role: "listbox",
    "aria-label": "Completions",
    hidden: "",
    mousedown: (event) => event.preventDefault(),
  });
  #owner;
  #latest = new Latest();
  #hits = [];
  #active = -1;

  /** The owner has `complete(text, signal)`, `add(hit)` and `removeLast()`. */
  constructor(owner) {
    this.#owner = owner;
  }

  /** Makes a tag of whatever has been typed. */
  commit() {
    this.#choose({ tag: this.input.value });
  }

  clear() {
    this.input.value = "";
    this.#close();
  }

  #choose(hit) {
    this.clear();
    this.#owner.add(hit);
  }

  #typed(event) {
    const finished = event.isComposing ? [] : this.input.value.split(/[,，、]/);
    if (finished.length > 1) {
      this.input.value = finished.pop().trimStart();
      for (const tag of finished) this.#owner.add({ tag });
    }
    const text = this.input.value.trim();
    if (!text) return this.#close();
    this.#activate(-1);
    const request = (signal) => this.#owner.complete(text, signal);
    this.#latest.ask(PAUSE_BEFORE_COMPLETING, request, (hits) => this.#show(hits), () => this.#show([]));
  }

  #pressed(event) {
    if (event.isComposing) return;
    const count = this.#hits.length;
    if (event.key === "ArrowDown" && count) this.#activate((this.#active + 1) % count);
    else if (event.key === "ArrowUp" && count) this.#activate((Math.max(this.#active, 0) + count - 1) % count);
    else if (event.key === "Enter") this.#choose(this.#hits[this.#active] ?? { tag: this.input.value });
    else if (event.key === "Escape" && count) this.#close();
    else if (event.key === "Backspace" && !this.input.value && !event.repeat) this.#owner.removeLast();
    else return;
    event.preventDefault();
  }

  #close() {
    this.#latest.cancel();
    this.#show([]);
  }

  #show(hits) {
    this.#hits = hits;
    const option = (hit, place) =>
      element("li", { id: `option-${place}`, role: "option", dir: "auto", click: () => this.#choose(hit) }, hit.tag);
    this.list.replaceChildren(...hits.map(option));
    this.list.hidden = !hits.length;
    this.input.ariaExpanded = hits.length > 0;
    this.#activate(-1);
  }

  #activate(place) {
    this.#active = place;
    for (const [at, option] of [...this.list.children].entries()) option.ariaSelected = at === place;
    if (place < 0) this.input.removeAttribute("aria-activedescendant");
    else this.input.setAttribute("aria-activedescendant", `option-${place}`);
  }
}
