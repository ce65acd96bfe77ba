import { Download, FileText } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { filePath, request } from "../api/client";
import { baseName } from "../lib/format";
import { useAction } from "../lib/hooks";
import { Failure } from "./states";

const pictureTypes = new Map([
  ["png", "image/png"],
  ["jpg", "image/jpeg"],
  ["jpeg", "image/jpeg"],
  ["gif", "image/gif"],
  ["webp", "image/webp"],
]);

function pictureType(path: string): string | undefined {
  return pictureTypes.get(path.slice(path.lastIndexOf(".") + 1).toLowerCase());
}

// A blob URL has the console's origin, so it never gets a type that a browser would run, such as HTML or SVG.
async function blobUrl(chamber: string, path: string): Promise<string> {
  const content = await (await request(filePath(chamber, path))).arrayBuffer();
  return URL.createObjectURL(new Blob([content], { type: pictureType(path) ?? "application/octet-stream" }));
}

async function download(chamber: string, path: string) {
  const link = document.createElement("a");
  link.href = await blobUrl(chamber, path);
  link.download = baseName(path);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** A file of the chamber: a picture is shown, and anything can be downloaded. */
export function Attachment({ chamber, path }: { chamber: string; path: string }) {
  const [picture, setPicture] = useState<string>();
  const element = useRef<HTMLSpanElement>(null);
  const action = useAction();
  useEffect(() => {
    if (!pictureType(path) || !element.current) return;
    let loading: Promise<string | undefined> | undefined;
    // Only once it is in view: a page of photos is a lot for a phone's connection.
    const observer = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      // Without a preview the file is still offered, and its download reports the cause.
      loading ??= blobUrl(chamber, path).catch(() => undefined);
      void loading.then(setPicture);
    });
    observer.observe(element.current);
    return () => {
      observer.disconnect();
      void loading?.then((url) => url && URL.revokeObjectURL(url));
    };
  }, [chamber, path]);
  return (
    <span class="attachment" ref={element}>
      {picture && <img src={picture} alt={baseName(path)} onError={() => setPicture(undefined)} />}
      <button type="button" title="Download" onClick={() => action.run(() => download(chamber, path))}>
        <FileText size={16} />
        <span class="clip">{baseName(path)}</span>
        {action.busy ? <span class="spinner" /> : <Download size={15} />}
      </button>
      <Failure error={action.error} />
    </span>
  );
}
