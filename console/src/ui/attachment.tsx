import { Download, FileText } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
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
  const action = useAction();
  useEffect(() => {
    if (!pictureType(path)) return;
    // Without a preview the file is still offered, and its download reports the cause.
    const loading = blobUrl(chamber, path).catch(() => undefined);
    void loading.then(setPicture);
    return () => void loading.then((url) => url && URL.revokeObjectURL(url));
  }, [chamber, path]);
  return (
    <span class="attachment">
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
