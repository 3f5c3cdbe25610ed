// What both pages share around their panes: the details, the keys, the panes' buttons and the theme.

const narrow = matchMedia("(max-width: 800px), (max-height: 500px)");

/**
 * Start the page, which has:
 * - `tags`, from each name to filter by to its count, and `canHide`, whether it has constants or Q/DQ pairs;
 * - `filterNames`, the set of all that `#only=` accepts, which may be more than `tags`;
 * - `refilter()`, which applies `filter`, and `chooseBestMatch()`;
 * - `open(kind, name)`, which chooses what an address names and tells whether there is such a thing. Without
 *   arguments it clears the choice. `choice()` is the reverse, or null;
 * - `keys`, its own keys, and `list`, where the keyboard starts.
 */
function startControls(page) {
  page.address = Object.assign(new Address(page), { following: true });
  addEventListener("keydown", (event) => onPageKey(event, page));
  startViews();
  startTheme();
  filter.start(page);
  page.address.follow();
}

/** `title` and `columns` are elements. A null title hides the details. */
function showDetails(page, title, columns) {
  const details = $("details");
  const hadFocus = details.contains(document.activeElement);
  if (title) {
    const link = linkTo(page.choice(), "Link");
    link.title = "A link to this choice, with the search and filters";
    link.hidden = isInline;
    const close = button("\u00d7", { "aria-label": "Close the details" }, () => page.open());
    details.replaceChildren(el("header", title, link, close), el("div.columns", columns));
    details.scrollTop = 0;
    details.scrollIntoView({ block: "nearest" });
  } else details.replaceChildren();
  if (hadFocus) (title ? details : page.list.element).focus({ preventScroll: true });
}

function onPageKey(event, page) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if ($("keys").matches(":popover-open")) return;
  const enter = () => {
    page.list.element.focus();
    page.chooseBestMatch();
  };
  const clearSearch = () => {
    $("search").value = "";
    filter.apply();
    page.list.element.focus();
  };
  const move = () => {
    page.list.element.focus();
    page.list.onKey(event);
  };
  const keys =
    event.target === $("search")
      ? { Enter: enter, ArrowDown: enter, Escape: clearSearch }
      : {
          "/": () => $("search").select(),
          "?": () => $("keys").showPopover(),
          Escape: () => (page.choice() ? page.open() : filter.read(new URLSearchParams())),
          j: move,
          k: move,
          ...page.keys,
        };
  if (!Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key](event);
}

/** A button for each pane: it opens or closes the pane, or on a small screen makes it the only one. */
function startViews() {
  const panes = [...document.querySelectorAll(".pane:not([hidden])")];
  const isOpen = (pane) => (narrow.matches ? pane.classList.contains("current") : !pane.classList.contains("closed"));
  const refresh = () => panes.forEach((pane, place) => press($("views").children[place], isOpen(pane)));
  for (const pane of panes) {
    const toggle = () => {
      if (narrow.matches) panes.forEach((other) => other.classList.toggle("current", other === pane));
      else if (panes.some((other) => other !== pane && isOpen(other))) pane.classList.toggle("closed");
      refresh();
    };
    $("views").append(button(pane.dataset.view, {}, toggle));
  }
  narrow.addEventListener("change", refresh);
  refresh();
  $("fold").addEventListener("click", () => {
    $("overview").hidden = isPressed($("fold"));
    press($("fold"), !$("overview").hidden);
  });
}

/** The system's theme, until the button overrules it. The browser remembers that, unless it forbids storage. */
function startTheme() {
  const [dark, root] = [matchMedia("(prefers-color-scheme: dark)"), document.documentElement];
  const stored = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  const show = (theme) => {
    if (theme) root.dataset.theme = theme;
    press($("theme"), root.dataset.theme ? root.dataset.theme === "dark" : dark.matches);
  };
  $("theme").addEventListener("click", () => {
    show(isPressed($("theme")) ? "light" : "dark");
    stored((storage) => storage.setItem("opmap-theme", root.dataset.theme));
  });
  dark.addEventListener("change", () => show());
  show(stored((storage) => storage.getItem("opmap-theme")));
}
