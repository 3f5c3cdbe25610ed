// The address holds the choice and the settings, so that it can be copied at any time. Back undoes one step.

/**
 * What the address holds beside the choice: the filter, and the picture's zoom. Each has the `names` of its parameters,
 * `parameters()` as they are now, and the reverse, `read(parameters)`, which returns those that it cannot follow.
 */
const settings = [];
const MOVING_KEYS = ["ArrowDown", "ArrowUp", "PageDown", "PageUp", "j", "k", "n", "p"];

// In a notebook the page is a frame's `srcdoc`. It has no address of its own: a link would load the notebook's address
// into the frame, and the history and the keyboard's focus are the notebook's.
const isInline = location.protocol === "about:";

const address = (parameters) => `#${new URLSearchParams(parameters)}`;
const parametersIn = (hash) => new URLSearchParams(hash.slice(1));
const isSetting = (key) => settings.some(({ names }) => names.includes(key));
const choiceIn = (hash) => [...parametersIn(hash)].filter(([key]) => !isSetting(key));
const withSettings = (choice, kept = settings) => address([...choice, ...kept.flatMap((each) => each.parameters())]);

/** An address counts from 1. */
const nth = (items, number) => (/^\d+$/.test(number) ? items[number - 1] : undefined);

/** A link that makes a choice, and leaves the settings as they are. */
const linkTo = (parameters, ...content) => el("a", { href: withSettings(Object.entries(parameters)) }, content);

class Address {
  constructor(page) {
    Object.assign(this, { page, following: false, gesture: null, savedGesture: null, saved: null });
    // Typing a word is one step, and so is a run of moves by key.
    const track = (type, gesture) => addEventListener(type, (event) => (this.gesture = gesture(event)), true);
    track("keydown", ({ key }) => (MOVING_KEYS.includes(key) ? "moving" : null));
    track("input", () => "typing");
    track("click", () => null);
    addEventListener("hashchange", () => this.follow());
    addEventListener("click", (event) => this.followLink(event));
    this.filterLinks = new Map([...document.querySelectorAll('a[href^="#only="]')].map((link) => [link, link.hash]));
  }

  /** The browser does nothing for a link to where it is, but the panes may have been scrolled away from there. */
  followLink(event) {
    const link = event.target.closest('a[href^="#"]');
    const isHere = link?.hash === location.hash && !event.ctrlKey && !event.metaKey && !event.shiftKey;
    if (!link || event.defaultPrevented || !(isInline || isHere)) return;
    event.preventDefault();
    this.follow(link.getAttribute("href"));
  }

  /** Show what the address names. It is left as it was given, with a notice of anything that the page lacks. */
  follow(hash = location.hash) {
    const choice = choiceIn(hash);
    this.following = true;
    const unread = settings.flatMap((each) => each.read(parametersIn(hash)));
    const opened = choice.find(([kind, name]) => this.page.open(kind, name));
    if (!opened) this.page.open();
    this.save();
    Object.assign(this, { following: false, savedGesture: null });
    const lacking = [...(opened ? [] : choice), ...unread].map(([kind, name]) => (name ? `${kind}=${name}` : kind));
    $("notice").textContent = printable(lacking.length ? `This page has no ${lacking.join(" or ")}.` : "");
    if (hash.length > 1) document.querySelector("main").scrollIntoView({ block: "nearest" });
    const mayFocus = !isInline || document.hasFocus();
    if (mayFocus && document.activeElement === document.body) this.page.list.element.focus({ preventScroll: true });
  }

  /** Bring the address and the page's links up to date with the page. */
  save() {
    const chosen = Object.entries(this.page.choice() ?? {});
    const current = withSettings(chosen);
    if (current === this.saved) return;
    this.saved = current;
    $("notice").textContent = "";
    for (const link of document.querySelectorAll('a[href^="#"]')) {
      const own = this.filterLinks.get(link);
      // A link to a filter replaces the filter, and keeps the rest.
      const others = settings.filter((each) => each !== filter);
      link.href = own ? withSettings([...chosen, ...parametersIn(own)], others) : withSettings(choiceIn(link.hash));
      if (link.closest("#overview")) link.setAttribute("aria-current", link.getAttribute("href") === current);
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
