# Prints the total, in cents, of the QUANTITY PRICE lines on standard input.
total=0
while read -r quantity price; do
    total=$((total + quantity * price))
done
echo "$total"
