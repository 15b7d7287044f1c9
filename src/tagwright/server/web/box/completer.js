const COMPLETE_DELAY_MS = 40;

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
    input: (event) => this.#onInput(event),
    keydown: (event) => this.#onKeyDown(event),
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
  #debouncer = new Debouncer();
  #hits = [];
  #active = -1;

  /** `owner` must have `complete(text, signal)`, `add(hit)` and `removeLast()`. */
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

  #onInput(event) {
    const finished = event.isComposing ? [] : this.input.value.split(/[,，、]/);
    if (finished.length > 1) {
      this.input.value = finished.pop().trimStart();
      for (const tag of finished) this.#owner.add({ tag });
    }
    const text = this.input.value.trim();
    if (!text) return this.#close();
    this.#activate(-1);
    const request = (signal) => this.#owner.complete(text, signal);
    this.#debouncer.schedule(COMPLETE_DELAY_MS, request, (hits) => this.#show(hits), () => this.#show([]));
  }

  #onKeyDown(event) {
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
    this.#debouncer.cancel();
    this.#show([]);
  }

  #show(hits) {
    this.#hits = hits;
    const option = (hit, index) =>
      element("li", { id: `option-${index}`, role: "option", dir: "auto", click: () => this.#choose(hit) }, hit.tag);
    this.list.replaceChildren(...hits.map(option));
    this.list.hidden = !hits.length;
    this.input.ariaExpanded = hits.length > 0;
    this.#activate(-1);
  }

  #activate(index) {
    this.#active = index;
    for (const [other, option] of [...this.list.children].entries()) option.ariaSelected = other === index;
    if (index < 0) this.input.removeAttribute("aria-activedescendant");
    else this.input.setAttribute("aria-activedescendant", `option-${index}`);
  }
}
