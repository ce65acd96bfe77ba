# shellcheck shell=bash
make console-check
