import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import { chamberPage, Link } from "../lib/router";
import { Attachment } from "./attachment";

// Tokens become elements directly. No HTML is ever parsed into the page, so markup in a text stays text.

/** Longer texts are shown plain: parsing one could hold up the page. */
const longestParsed = 100_000;

function decodeEntities(text: string): string {
  const decode = (entity: string) => new DOMParser().parseFromString(entity, "text/html").body.textContent || " ";
  return text.replace(/&#?\w+;/g, decode);
}

/** The path inside the chamber that a relative link names. */
function localPath(href: string): string | undefined {
  if (/^([a-z][\w+.-]*:|[/\\#])/i.test(href)) return undefined;
  try {
    const path = decodeURIComponent(href.replace(/^\.\//, ""));
    return path.split("/").includes("..") ? undefined : path;
  } catch {
    return undefined;
  }
}

function link(href: string, label: ComponentChildren, chamber: string): ComponentChildren {
  if (/^(https?:\/\/|mailto:)/i.test(href)) {
    return (
      <a href={href} title={href} target="_blank" rel="noopener noreferrer">
        {label}
      </a>
    );
  }
  const path = localPath(href);
  return path ? <Link to={chamberPage(chamber, "files", ...path.split("/"))}>{label}</Link> : label;
}

function table({ header, rows }: Tokens.Table, chamber: string): ComponentChildren {
  const row = (tag: "th" | "td", cells: Tokens.TableCell[]) => (
    <tr>{cells.map((cell) => h(tag, { class: cell.align ?? undefined }, renderAll(cell.tokens, chamber)))}</tr>
  );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
    <div class="table-scroll" tabIndex={0}>
      <table>
        <thead>{row("th", header)}</thead>
        <tbody>{rows.map((cells) => row("td", cells))}</tbody>
      </table>
    </div>
  );
}

function render(token: MarkedToken, chamber: string): ComponentChildren {
  const inner = "tokens" in token && token.tokens ? renderAll(token.tokens, chamber) : undefined;
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return inner ?? decodeEntities(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p>{inner}</p>;
    case "heading":
      return h(`h${Math.min(token.depth + 1, 6)}`, null, inner);
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, inner);
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <pre>{token.text}</pre>;
    case "list":
      return h(token.ordered ? "ol" : "ul", { start: token.start || undefined }, renderAll(token.items, chamber));
    case "list_item":
      return <li class={token.task ? "task" : undefined}>{inner}</li>;
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled aria-label={token.checked ? "Done" : "Open"} />;
    case "table":
      return table(token, chamber);
    case "link":
      return link(token.href, inner, chamber);
    case "image": {
      // Fetching a remote image would tell its host whatever the address holds.
      const path = localPath(token.href);
      if (path) return <Attachment chamber={chamber} path={path} />;
      return link(token.href, `Image: ${token.text || token.href}`, chamber);
    }
    default:
      return token.block ? <p class="verbatim">{token.raw.trimEnd()}</p> : token.raw;
  }
}

function renderAll(tokens: Token[], chamber: string): ComponentChildren[] {
  return tokens.map((token) => render(token as MarkedToken, chamber));
}

function parse(text: string, chamber: string, breaks: boolean): ComponentChildren {
  const plain = <p class="verbatim">{text}</p>;
  if (text.length > longestParsed) return plain;
  try {
    return renderAll(Lexer.lex(text, { gfm: true, breaks }), chamber);
  } catch {
    return plain; // nested too deeply
  }
}

/** With breaks, each line end is kept, as people expect in a chat. */
export function Markdown({ text, chamber, breaks = false }: { text: string; chamber: string; breaks?: boolean }) {
  return <div class="markdown">{useMemo(() => parse(text, chamber, breaks), [text, chamber, breaks])}</div>;
}
