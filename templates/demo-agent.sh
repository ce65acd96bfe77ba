#!/bin/sh
# Plays a model for `cryo demo`, with the same commands that a model would run.
set -e
case $(cat) in
*"> Are the ferns"*)
	cryo-agent reply 'Yes. I watered them when the timer woke me.'
	cryo-agent hibernate --complete --summary 'The ferns are watered and the owner knows.'
	;;
*"DUE since"*)
	cryo-agent todo done 1
	cryo-agent note 'Watered the ferns.'
	cryo-agent hibernate --wake '+1 day' --linger 0 --summary 'Watered the ferns.'
	;;
*)
	cryo-agent todo add 'Water the ferns' --at '+3 seconds'
	cryo-agent hibernate --linger 0 --summary 'Read the plan; the ferns are due in three seconds.'
	;;
esac
