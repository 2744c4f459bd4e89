# The keeper. Its arguments are the helper, and its stdin is the lifeline. It uses only builtins.

# A helper may signal its whole group, as `trap 'kill 0' EXIT` does.
trap : HUP INT QUIT TERM
exec 3<&0 </dev/null

# It fails if there was none to end. $1 is spared.
end_children() {
  children='' none=1
  read -r children <"/proc/$$/task/$$/children"
  for child in $children; do
    [ "$child" != "$1" ] && kill -KILL "$child" && none=0
  done
  return "$none"
}

# When the host hangs up, this ends the helper, and so the wait below. If the keeper has been
# killed, or the system lists no children, the group is all that can be found.
(
  trap '' HUP INT QUIT TERM
  read -r _ <&3
  read -r watcher _ </proc/self/stat
  end_children "$watcher" || kill -KILL 0
) >/dev/null &

(exec "$@" 3<&-)
status=$?
exec >/dev/null

# The children of those that end fall to this shell. Waiting for a subshell reaps the ended ones.
while end_children none; do (:); done
exit "$status"
