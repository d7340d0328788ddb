#!/bin/sh
# A detached tmux server with two panes, keys sent to one, and its screen read back.
set -eu
tmux new-session -d -x 80 -y 24 sh
tmux split-window -h sh
tmux send-keys 'stty size >size; expr 6 \* 7; tmux wait-for -S typed' Enter
tmux wait-for typed
cat size
until tmux capture-pane -p | grep -o '42$'; do sleep 0.05; done
tmux list-panes -F '#{pane_index} #{pane_width}x#{pane_height}'
tmux kill-server
