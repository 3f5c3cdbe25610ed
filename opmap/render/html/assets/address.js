// The address holds the choice and the filter, so that it can be copied at any time. Back undoes one step.

const FILTER_PARAMETERS = ["q", "only", "hide"];
const MOVING_KEYS = ["ArrowDown", "ArrowUp", "PageDown", "PageUp", "j", "k", "n", "p"];

// In a notebook the page is a frame's `srcdoc`. It has no address of its own: a link would load the notebook's address
// into the frame, and the history and the keyboard's focus are the notebook's.
const isInline = location.protocol === "about:";

const address = (parameters) => `#${new URLSearchParams(parameters)}`;
const choiceIn = (hash) => [...new URLSearchParams(hash.slice(1))].filter(([key]) => !FILTER_PARAMETERS.includes(key));
const withFilter = (choice) => address([...choice, ...filter.parameters()]);

/** An address counts from 1. */
const nth = (items, number) => (/^\d+$/.test(number) ? items[number - 1] : undefined);

/** A link that makes a choice, and leaves the filter as it is. */
const linkTo = (parameters, ...content) => el("a", { href: withFilter(Object.entries(parameters)) }, content);

class Address {
  constructor(page) {
    Object.assign(this, { page, following: false, gesture: null, savedGesture: null, saved: null });
    // Typing a word is one step, and so is a run of moves by key.
    const track = (type, gesture) => addEventListener(type, (event) => (this.gesture = gesture(event)), true);
    track("keydown", ({ key }) => (MOVING_KEYS.includes(key) ? "moving" : null));
    track("input", () => "typing");
    track("click", () => null);
    addEventListener("hashchange", () => this.follow());
    if (isInline) addEventListener("click", (event) => this.followInline(event));
  }

  followInline(event) {
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.defaultPrevented) return;
    event.preventDefault();
    this.follow(link.getAttribute("href"));
  }

  /** Show what the address names. It is left as it was given, with a notice of anything that the page lacks. */
  follow(hash = location.hash) {
    const choice = choiceIn(hash);
    this.following = true;
    filter.read(new URLSearchParams(hash.slice(1)));
    const opened = choice.find(([kind, name]) => this.page.open(kind, name));
    if (!opened) this.page.open();
    this.save();
    Object.assign(this, { following: false, savedGesture: null });
    const lacking = opened ? [] : choice.map(([kind, name]) => (name ? `${kind}=${name}` : kind));
    $("notice").textContent = printable(lacking.length ? `This page has no ${lacking.join(" or ")}.` : "");
    if (hash.length > 1) document.querySelector("main").scrollIntoView({ block: "nearest" });
    const mayFocus = !isInline || document.hasFocus();
    if (mayFocus && document.activeElement === document.body) this.page.list.element.focus({ preventScroll: true });
  }

  /** Bring the address and the page's links up to date with the page. */
  save() {
    const current = withFilter(Object.entries(this.page.choice() ?? {}));
    if (current === this.saved) return;
    this.saved = current;
    $("notice").textContent = "";
    for (const link of document.querySelectorAll('a[href^="#"]')) {
      const choice = choiceIn(link.hash);
      if (choice.length > 0) link.href = withFilter(choice);
      // A space may be written `+` or `%20`, so the link is encoded again before it is compared.
      if (link.closest("#overview")) link.setAttribute("aria-current", address(link.hash.slice(1)) === current);
    }
    if (this.following || isInline) return;
    const continues = this.gesture !== null && this.gesture === this.savedGesture;
    this.savedGesture = this.gesture;
    try {
      history[continues ? "replaceState" : "pushState"](null, "", current);
    } catch {
      // A sandboxed viewer refuses, and so does Safari while a key is held down. The page works without.
    }
  }
}
