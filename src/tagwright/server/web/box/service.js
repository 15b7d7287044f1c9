const SCRIPT_FOLDER = new URL(".", document.currentScript?.src ?? location.origin);
const MOST_KEPT_ALIVE = 60_000; // Browsers refuse to carry more than 64 KiB past a page's end.
// Browsers may know no type for these, nor for RAW files.
const UNTYPED = { video: /\.(3gp|avi|flv|m2?ts|mkv|wmv)$/i, audio: /\.(aiff?|amr|caf|mka|opus|wma)$/i };

function upload(fields, file) {
  const form = new FormData();
  for (const [name, values] of Object.entries(fields)) for (const value of [values].flat()) form.append(name, value);
  const kind = Object.keys(UNTYPED).find((each) => UNTYPED[each].test(file.name) || file.type.startsWith(`${each}/`));
  form.append(kind ?? "image", file);
  return form;
}

/** The server, as a box's attributes describe it. */
class Service {
  #box;
  #sent = { body: "", key: "" };

  constructor(box) {
    this.#box = box;
  }

  async suggest(question, file, signal) {
    const signature = this.#box.getAttribute("user-signature");
    const fields = { ...question, ...this.#attributes("language"), ...(signature && { user_signature: signature }) };
    const body = file ? upload(fields, file) : JSON.stringify(fields);
    const { tags, notice } = await this.#fetch(this.#url("suggest"), { method: "POST", body, signal });
    // For the site's developer: a visitor can do nothing about a missing signature.
    if (notice && !question.explain) console.warn(`tagwright: ${notice}`);
    return tags;
  }

  async complete(q, signal) {
    return (await this.#fetch(this.#url("complete", { q, k: 8, ...this.#attributes("language") }), { signal })).tags;
  }

  /** Sending the same again is a retry, and keeps its key. */
  async feedback(row) {
    const body = JSON.stringify(row);
    const relay = this.#box.getAttribute("feedback");
    const url = relay ? new URL(relay, document.baseURI) : this.#url("feedback");
    if (body !== this.#sent.body) this.#sent = { body, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    const keepalive = new Blob([body]).size < MOST_KEPT_ALIVE;
    await this.#fetch(url, { method: "POST", body, keepalive }, { "Idempotency-Key": this.#sent.key });
  }

  #attributes(name) {
    const value = this.#box.getAttribute(name);
    return value ? { [name]: value } : {};
  }

  #url(route, query = {}) {
    const server = this.#box.getAttribute("server")?.replace(/\/?$/, "/");
    const url = new URL(route, new URL(server ?? SCRIPT_FOLDER, document.baseURI));
    url.search = new URLSearchParams({ ...query, ...this.#attributes("model") });
    return url;
  }

  async #fetch(url, options, headers = {}) {
    if (typeof options.body === "string") headers["Content-Type"] = "application/json";
    if (this.#box.token) headers.Authorization = `Bearer ${this.#box.token}`;
    const response = await fetch(url, { ...options, headers }).catch(() => {
      throw new Error("the server cannot be reached");
    });
    const reply = await response.json().catch(() => ({})); // A proxy's or a relay's may not be JSON.
    if (!response.ok) throw new Error(reply.detail ?? `the server answered ${response.status}`);
    return reply;
  }
}

/** Asks after a pause, and acts on the answer only if nothing newer has been asked since. */
class Latest {
  #current = new AbortController();

  cancel() {
    this.#current.abort();
  }

  ask(pause, request, succeeded, failed) {
    this.cancel();
    const { signal } = (this.#current = new AbortController());
    const unlessStale = (act) => (value) => signal.aborted || act(value);
    setTimeout(unlessStale(() => request(signal).then(unlessStale(succeeded), unlessStale(failed))), pause);
  }
}
