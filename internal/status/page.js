"use strict";

// Replaces the figures in place, unless nobody is looking or someone is selecting text to copy.
async function refresh() {
  if (!document.hidden && getSelection().isCollapsed) {
    const lost = document.getElementById("lost");
    try {
      const reply = await fetch(location.pathname, { signal: AbortSignal.timeout(15000) });
      const next = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
      const scrolled = document.getElementById("shards")?.scrollLeft;
      document.querySelector("main").replaceChildren(...next.childNodes);
      if (scrolled) document.getElementById("shards").scrollLeft = scrolled;
      lost.hidden = true;
    } catch {
      lost.hidden = false;
    }
  }
  setTimeout(refresh, 2000);
}

setTimeout(refresh, 2000);
