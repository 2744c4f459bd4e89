# The keeper. Its arguments are the helper, and its stdin is the lifeline. It uses only builtins.

# A helper may signal its whole group, as `trap 'kill 0' EXIT` does.
trap : HUP INT QUIT TERM
exec 3<&0 </dev/null

list_children() {
  children=''
  read -r children <"/proc/$$/task/$$/children"
}

# It fails if none has ended, and so none has left an orphan. $1 is spared.
end_children() {
  list_children
  listed=$children has_killed=false
  for child in $listed; do
    [ "$child" != "$1" ] && kill -KILL "$child" && has_killed=true
  done
  # The shell may reap a dying child just before the kill, which then fails.
  list_children
  "$has_killed" || [ "$children" != "$listed" ]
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
