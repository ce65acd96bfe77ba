/** Plans to start from. Angle brackets mark what the owner fills in. */
export const examples = [
  {
    title: "Morning briefing",
    name: "morning-briefing",
    plan: `# Morning briefing

Every weekday at 07:30, send me five bullets on what is new in <your topic>.

- Link to the source of each bullet.
- Keep a list of what you have covered in your notes, and do not repeat it.
- If nothing worth reading happened, say so in one line.
`,
  },
  {
    title: "Watch a repository",
    name: "repo-watch",
    plan: `# Watch a repository

Look at <owner/repository> every four hours.

- Tell me when the main branch fails its checks, with the likely cause.
- Summarise each new issue in one line, and say which need an answer from me.
- Change nothing without asking. Stay silent when there is no news.
`,
  },
  {
    title: "Study coach",
    name: "study-coach",
    plan: `# Study coach

Help me learn <your subject> over the next eight weeks.

- Each evening at 19:00, ask me three questions, and mark my answers when I reply.
- Note what I get wrong, and ask it again after one, three and seven days.
- On Sundays, tell me how I am doing. After week eight, sum up and finish.
`,
  },
];
