const PAUSE_BEFORE_SUGGESTING = 150;
const INVITATION = "Suggestions appear here as you write.";

const sheet = new CSSStyleSheet(); // Unlike a style element, it passes any Content-Security-Policy.
sheet.replaceSync(STYLE);

const identity = (hit) => hit.id ?? hit.tag;

/** A form field for tags. docs/tag-box.md describes its attributes. */
class TagwrightBox extends HTMLElement {
  static formAssociated = true;
  static observedAttributes = ["value", "name", "required", "user", "user-signature", "model", "language", "k", "server"];

  #internals = this.attachInternals();
  #service = new Service(this);
  #latest = new Latest();
  #listening;
  #chosen = [];
  #rejected = [];
  #chips = element("ul", { class: "chips", "aria-label": "Chosen tags" });
  #note = element("p", { class: "note" });
  #announcer = element("p", { class: "unseen", role: "status" });
  #all = element("fieldset", { role: "none" });
  #completer = new Completer({
    complete: async (text, signal) => (await this.#service.complete(text, signal)).filter((hit) => !this.#has(hit)),
    add: (hit) => this.#add(hit),
    removeLast: () => this.#chosen.length && this.#remove(this.#chosen.at(-1)),
  });
  #suggestions = new Suggestions({
    add: (hit) => this.#add(hit),
    reject: (hit) => this.#reject(hit),
    explain: (hit, signal) => this.#explain(hit, signal),
    focus: () => this.focus(),
  });

  constructor() {
    super();
    const { input, list } = this.#completer;
    const click = (event) => event.target === event.currentTarget && this.focus();
    const field = element("div", { class: "field", part: "field", click }, this.#chips, input, list);
    this.#all.append(field, this.#suggestions.list, this.#note, this.#announcer);
    input.addEventListener("input", () => this.#tellTheForm());
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [sheet];
    root.append(this.#all);
    // A click on the label arrives at the element itself.
    this.addEventListener("click", (event) => event.composedPath()[0] === this && this.focus());
  }

  get tags() {
    return this.#chosen.map((hit) => hit.tag);
  }

  set tags(tags) {
    this.#chosen = [];
    for (const tag of tags) if (tag.trim() && !this.#has({ tag })) this.#chosen.push({ tag: tag.trim() });
    this.#refresh();
  }

  get rejected() {
    return this.#rejected.map((hit) => hit.tag);
  }

  focus(options) {
    this.#completer.input.focus(options);
  }

  /** Resolves to whether there was anything to send. */
  async sendFeedback() {
    if (!this.#chosen.length && !this.#rejected.length) return false;
    const verdicts = { accepted: this.#chosen.map(identity), rejected: this.#rejected.map(identity) };
    await this.#service.feedback({ ...this.#post(), ...verdicts });
    return true;
  }

  connectedCallback() {
    const { signal } = (this.#listening = new AbortController());
    // On the root, so that the fields may come later in the page, or be replaced.
    const root = this.getRootNode();
    root.addEventListener("input", (event) => this.#edited(event.target), { signal });
    root.addEventListener("submit", (event) => this.#submitted(event.target), { signal, capture: true });
    document.addEventListener("DOMContentLoaded", () => this.#start(), { signal });
    this.#start();
  }

  disconnectedCallback() {
    this.#listening.abort();
    this.#latest.cancel();
  }

  attributeChangedCallback(name, before, after) {
    if (before === after) return;
    if (name === "value") this.formResetCallback();
    else this.#refresh();
  }

  formResetCallback() {
    this.#rejected = [];
    this.#completer.clear();
    this.#suggestions.show([]);
    this.tags = (this.getAttribute("value") ?? "").split(",");
  }

  formDisabledCallback(disabled) {
    this.#all.disabled = disabled;
  }

  formStateRestoreCallback(state) {
    [this.#chosen, this.#rejected] = JSON.parse(state);
    this.#refresh();
  }

  #start() {
    const { input } = this.#completer;
    input.ariaLabel = this.ariaLabel ?? this.#internals.labels[0]?.textContent.trim() ?? "Tags";
    input.placeholder = this.getAttribute("placeholder") ?? "Add a tag";
    this.#refresh();
  }

  #edited(field) {
    if (["title", "text", "file"].some((part) => field === this.#source(part))) this.#suggest();
  }

  #submitted(form) {
    if (form !== this.#internals.form) return;
    this.#completer.commit();
    if (this.hasAttribute("feedback")) this.sendFeedback().catch((error) => this.#failed("Feedback was not saved", error));
  }

  #source(part) {
    return this.getRootNode().getElementById?.(this.getAttribute(`${part}-from`));
  }

  #post() {
    const written = (field) => field?.value ?? field?.innerText;
    const post = { title: written(this.#source("title")), text: written(this.#source("text")), user: this.getAttribute("user") };
    return Object.fromEntries(Object.entries(post).filter(([, value]) => value?.trim()));
  }

  #file() {
    return this.#source("file")?.files?.[0];
  }

  #has(hit) {
    return this.tags.some((tag) => sameTag(tag, hit.tag));
  }

  #add({ tag, id }) {
    const hit = { tag: tag.trim(), id };
    if (!hit.tag || this.#has(hit)) return;
    const most = Number(this.getAttribute("max")) || Infinity;
    if (this.#chosen.length >= most) return this.#say(`At most ${most} tags: remove one to add another.`);
    this.#chosen.push(hit);
    this.#rejected = this.#rejected.filter((other) => !sameTag(other.tag, hit.tag));
    this.#changed(hit, "Added");
  }

  #remove(hit) {
    this.#chosen = this.#chosen.filter((other) => other !== hit);
    this.focus();
    this.#changed(hit, "Removed");
  }

  #reject({ tag, id }) {
    this.#rejected.push({ tag, id });
    this.#changed({ tag }, "Rejected");
  }

  #changed(hit, verb) {
    this.#announcer.textContent = `${verb} ${hit.tag}.`;
    this.#suggestions.drop(hit.tag);
    this.#refresh();
    this.dispatchEvent(new Event("change", { bubbles: true }));
  }

  #refresh() {
    const remover = (hit) => button("remove", `Remove ${hit.tag}`, () => this.#remove(hit), "×");
    const chip = (hit) => element("li", { part: "chip" }, element("bdi", {}, hit.tag), remover(hit));
    this.#chips.replaceChildren(...this.#chosen.map(chip));
    this.#tellTheForm();
    if (this.isConnected) this.#suggest();
  }

  #tellTheForm() {
    const { input } = this.#completer;
    const name = this.getAttribute("name");
    const entries = new FormData();
    for (const tag of this.tags) entries.append(name, tag);
    for (const tag of this.rejected) entries.append(`${name}-rejected`, tag);
    this.#internals.setFormValue(name ? entries : null, JSON.stringify([this.#chosen, this.#rejected]));
    // What is typed but not yet a tag becomes one when the form is submitted.
    const valueMissing = this.hasAttribute("required") && !this.#chosen.length && !input.value.trim();
    this.#internals.setValidity({ valueMissing }, "Add at least one tag.", input);
    input.ariaRequired = this.hasAttribute("required");
  }

  #suggest() {
    const request = async (signal) => {
      const post = this.#post();
      if (!post.title && !post.text && !this.#file() && !this.#chosen.length) return null;
      const options = { k: Number(this.getAttribute("k")) || 5, exclude: this.#rejected.map(identity) };
      return this.#service.suggest({ ...post, known: this.#chosen.map(identity), ...options }, this.#file(), signal);
    };
    const failed = (error) => {
      this.#suggestions.show([]);
      this.#failed("No suggestions", error);
    };
    this.#latest.ask(PAUSE_BEFORE_SUGGESTING, request, (hits) => this.#show(hits), failed);
  }

  #show(hits) {
    const before = this.#suggestions.tags.join(", ");
    this.#suggestions.show(hits ?? []);
    this.#note.textContent = hits ? (hits.length ? "" : "Nothing to suggest yet.") : INVITATION;
    const after = this.#suggestions.tags.join(", ");
    if (after && after !== before) this.#announcer.textContent = `Suggested: ${after}.`;
  }

  async #explain(hit, signal) {
    const question = { ...this.#post(), known: this.#chosen.map(identity), only: [identity(hit)], k: 1, explain: true };
    return (await this.#service.suggest(question, this.#file(), signal))[0]?.explanation;
  }

  #failed(what, error) {
    this.#say(`${what}: ${error.message}.`);
  }

  #say(message) {
    this.#note.textContent = this.#announcer.textContent = message;
  }
}

if (!customElements.get("tagwright-box")) customElements.define("tagwright-box", TagwrightBox);
