#!/bin/sh
# A headless browser loads a page from a server, runs its script, and draws it.
set -eu
echo '<p id=answer></p><script>answer.textContent = "answer " + 6 * 7</script>' >page.html
python3 -m http.server --bind 127.0.0.1 8000 >log 2>&1 &
until curl -s -o /dev/null 127.0.0.1:8000; do
	kill -0 $!
	sleep 0.05
done
browse() {
	chromium --headless --no-sandbox --disable-background-networking "$@" http://127.0.0.1:8000/page.html 2>>log
}
browse --dump-dom | grep -o 'answer [0-9]\+'
browse --screenshot=page.png --window-size=400,300
od -An -tu1 -N24 page.png
