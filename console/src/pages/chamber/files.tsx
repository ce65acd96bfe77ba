import { File, Folder, FolderOpen } from "lucide-preact";
import { Fragment } from "preact";
import { chamberPath, filePath, get, request } from "../../api/client";
import type { Chamber, FileEntry } from "../../api/types";
import { baseName, bytes, moment } from "../../lib/format";
import { changeTo, useResource } from "../../lib/hooks";
import { chamberPage, Link } from "../../lib/router";
import { Attachment } from "../../ui/attachment";
import { Markdown } from "../../ui/markdown";
import { Empty, Loaded } from "../../ui/states";

const largestPreview = 512 << 10;

interface Listing {
  entries: FileEntry[];
  truncated: boolean;
}
type Place = Listing | { text: string | undefined };

/** What is at path: a folder's entries, or a file's text if it is short and is text. */
async function open(id: string, path: string): Promise<Place> {
  const found = await get<FileEntry & Listing>(chamberPath(id, `files?path=${encodeURIComponent(path)}`));
  if (found.dir) return found;
  if (found.size > largestPreview) return { text: undefined };
  const text = await (await request(filePath(id, path))).text();
  return { text: /[\0\ufffd]/.test(text) ? undefined : text };
}

export function Files({ chamber: { id, name }, path }: { chamber: Chamber; path: string }) {
  const parts = path.split("/").filter(Boolean);
  const place = useResource(path, () => open(id, parts.join("/")), { on: changeTo(id, "files"), pause: 1000 });
  const pageOf = (...parts: string[]) => chamberPage(id, "files", ...parts);

  const folder = ({ entries, truncated }: Listing) =>
    entries.length === 0 ? (
      <Empty icon={FolderOpen} title="This folder is empty" />
    ) : (
      <div class="panel list">
        {entries.map((entry) => (
          <Link key={entry.name} to={pageOf(...parts, entry.name)} class="row plain">
            {entry.dir ? <Folder size={18} /> : <File size={18} />}
            <span class="clip grow">{entry.name}</span>
            <small>{entry.dir ? "" : `${bytes(entry.size)} · ${moment(entry.modified)}`}</small>
          </Link>
        ))}
        {truncated && <small>Only {entries.length} of its entries are shown.</small>}
      </div>
    );
  const file = (text: string | undefined) => (
    <>
      <Attachment key={path} chamber={id} path={path} />
      {text && (
        <div class="panel document">
          {baseName(path).endsWith(".md") ? <Markdown text={text} chamber={id} /> : <pre>{text}</pre>}
        </div>
      )}
    </>
  );
  return (
    <div class="scroll">
      <div class="page medium">
        <nav class="crumbs" aria-label="Folder">
          <Link to={pageOf()}>{name}</Link>
          {parts.map((part, index) => (
            <Fragment key={pageOf(...parts.slice(0, index + 1))}>
              {" / "}
              <Link to={pageOf(...parts.slice(0, index + 1))}>{part}</Link>
            </Fragment>
          ))}
        </nav>
        <Loaded of={place}>{(place) => ("entries" in place ? folder(place) : file(place.text))}</Loaded>
      </div>
    </div>
  );
}
