import markdownIt, { type Token } from "markdown-it";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import { chamberPage, Link } from "../lib/router";
import { Attachment } from "./attachment";

// Tokens become elements directly. No HTML is ever parsed into the page, so markup in a text stays text.
// The parser takes linear time, so no sender's text can freeze the owner's page.
const parser = markdownIt({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false }); // or plan.md would be a site in Moldova

/** Longer texts are shown plain: they would be too many elements. */
const longestParsed = 100_000;

interface Context {
  chamber: string;
  /** Keeps each line end, as people expect in a chat. */
  breaks?: boolean;
}

const attribute = (token: Token, name: string) => String(token.attrGet(name) ?? "");

/** The path inside the chamber that a relative link names. */
function localPath(href: string): string | undefined {
  if (/^([a-z][\w+.-]*:|[/\\#])/i.test(href)) return undefined;
  const path = parser.utils.lib.mdurl.decode(href.replace(/^\.\//, ""), "");
  return path.split("/").includes("..") ? undefined : path;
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

function container(token: Token, children: ComponentChildren[], { chamber }: Context): ComponentChildren {
  switch (token.type) {
    case "link_open":
      return link(attribute(token, "href"), children, chamber);
    case "heading_open":
      return h(`h${Math.min(token.markup.length + 1, 6)}`, null, children);
    case "ordered_list_open":
      return <ol start={Number(attribute(token, "start") || 1)}>{children}</ol>;
    case "th_open":
    case "td_open":
      return h(token.tag, { class: attribute(token, "style").replace("text-align:", "") }, children);
    case "table_open":
      return (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
        <div class="table-scroll" tabIndex={0}>
          <table>{children}</table>
        </div>
      );
    default:
      return token.hidden ? children : h(token.tag, null, children);
  }
}

function leaf(token: Token, context: Context): ComponentChildren {
  switch (token.type) {
    case "inline":
      return render(token.children ?? [], context);
    case "code_inline":
      return <code>{token.content}</code>;
    case "code_block":
    case "fence":
      return <pre>{token.content}</pre>;
    case "softbreak":
      return context.breaks ? <br /> : " ";
    case "hardbreak":
    case "hr":
      return h(token.tag, null);
    case "image": {
      // Fetching a remote image would tell its host whatever the address holds.
      const source = attribute(token, "src");
      const path = localPath(source);
      if (path) return <Attachment chamber={context.chamber} path={path} />;
      return link(source, `Image: ${token.content || source}`, context.chamber);
    }
    default:
      return token.content.replace(/^\[ \] /, "☐ ").replace(/^\[x\] /i, "☑ ");
  }
}

/** Emphasis can nest without end, and elements that deep would overflow the stack. */
const deepest = 40;

function render(tokens: Token[], context: Context): ComponentChildren[] {
  const open: { token: Token; siblings: ComponentChildren[] }[] = [];
  let nodes: ComponentChildren[] = [];
  for (const token of tokens) {
    if (token.nesting === 0) {
      nodes.push(leaf(token, context));
    } else if (token.nesting === 1) {
      open.push({ token, siblings: nodes });
      if (open.length <= deepest) nodes = [];
    } else {
      const parent = open.pop();
      if (!parent || parent.siblings === nodes) continue;
      parent.siblings.push(container(parent.token, nodes, context));
      nodes = parent.siblings;
    }
  }
  return nodes;
}

export function Markdown({ text, chamber, breaks }: Context & { text: string }) {
  const content = useMemo(
    () =>
      text.length > longestParsed ? (
        <p class="verbatim">{text}</p>
      ) : (
        render(parser.parse(text, {}), { chamber, breaks })
      ),
    [text, chamber, breaks],
  );
  return <div class="markdown">{content}</div>;
}
