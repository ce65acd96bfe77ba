import { defineConfig } from "vite";

export default defineConfig({
  // The content security policy allows no data: URLs and no inline script.
  build: { assetsInlineLimit: 0, modulePreload: false, license: { fileName: "licenses.txt" } },
  server: { proxy: { "/api": "http://127.0.0.1:8765" } },
});
