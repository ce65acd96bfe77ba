package main

import (
	"cmp"
	"strconv"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
	"cryochamber/scheduler"
	"cryochamber/scheduler/policy"
)

type historyCommand struct {
	Last  int  `short:"n" help:"Only the last N sessions." placeholder:"N"`
	ByDay bool `help:"Only the totals by day."`
}

func (historyCommand) Help() string {
	return cli.Examples("cryo history --last 20", "cryo history --by-day --json")
}

func (c historyCommand) Run(g *grammar, k *scheduler.Keeper) error {
	if err := k.Require(); err != nil {
		return err
	}
	sessions, _, err := k.Chamber.History(0, max(c.Last, 0))
	if err != nil {
		return err
	}
	zone := k.Now().Location()
	totals := chamber.TotalsByDay(sessions, zone)
	if c.ByDay {
		return g.report(totals, func() { printTotals(totals) })
	}
	return g.report(sessions, func() {
		if len(sessions) == 0 {
			cli.Printf("No session has ended yet.\n")
			return
		}
		rows := [][]string{{"SESSION", "STARTED", "TOOK", "TRIGGER", "OUTCOME", "TOKENS", "COST", "SUMMARY"}}
		for _, s := range sessions {
			rows = append(rows, []string{
				strconv.Itoa(s.Session), s.Started.In(zone).Format(time.DateTime), when.Length(s.Ended.Sub(s.Started)), s.Trigger,
				string(s.Outcome), tokens(s.Tokens), cost(s.CostUSD), text.Line(cmp.Or(s.Error, s.Summary), 100),
			})
		}
		cli.PrintTable(rows)
		cli.Printf("\n")
		printTotals(totals)
	})
}

func printTotals(totals []chamber.DayTotal) {
	rows := [][]string{{"DAY", "SESSIONS", "TOKENS", "COST"}}
	for _, day := range totals {
		rows = append(rows, []string{day.Day, strconv.Itoa(day.Sessions), tokens(day.Tokens), cost(day.CostUSD)})
	}
	cli.PrintTable(rows)
}

func tokens(n *int64) string {
	if n == nil {
		return "-"
	}
	return strconv.FormatInt(*n, 10)
}

func cost(dollars *float64) string {
	if dollars == nil {
		return "-"
	}
	return policy.Dollars(*dollars)
}
