import { Check, Copy } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { encode } from "uqr";
import { IconButton } from "./controls";

export function Copyable({ label, text }: { label: string; text: string }) {
  const field = useRef<HTMLTextAreaElement>(null);
  const [copied, setCopied] = useState(false);
  const copy = () => {
    // Plain HTTP has no clipboard; the selection is then there to copy by hand.
    field.current?.select();
    void navigator.clipboard?.writeText(text).then(() => setCopied(true));
  };
  return (
    <div class="copyable">
      <textarea ref={field} readOnly aria-label={label} value={text} rows={text.split("\n").length * 2} />
      <IconButton icon={copied ? Check : Copy} label={copied ? "Copied" : "Copy"} onClick={copy} />
    </div>
  );
}

export function QrCode({ text }: { text: string }) {
  const { data, size } = encode(text, { border: 3 });
  const squares = data.flatMap((row, y) => row.map((dark, x) => (dark ? `M${x} ${y}h1v1h-1z` : "")));
  return (
    <svg class="qr" viewBox={`0 0 ${size} ${size}`} role="img" aria-label="The link as a QR code">
      <path d={squares.join("")} />
    </svg>
  );
}
