package cli

// TodoFlags are those of `todo add`, for the owner and the agent alike.
type TodoFlags struct {
	Text
	At     string `help:"Wake the chamber for it once, at this time. With --every, the first turn." placeholder:"TIME"`
	Every  string `help:"Repeat it: an interval or a cron line." placeholder:"SPEC"`
	Urgent bool   `help:"Wake for it in quiet hours too."`
}

// TodoExamples is the help of `todo add`.
func TodoExamples(program string) string {
	return Examples(
		program+" todo add 'Renew the certificate' --at 'friday 9am'",
		program+" todo add 'Send the report' --every '0 9 * * mon-fri'")
}
