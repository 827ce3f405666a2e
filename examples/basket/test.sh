total=$(printf '2 350\n1 300\n' | sh total.sh)
echo "two at 350 and one at 300 come to $total"
test "$total" = 1000
