from tercet._command import main

main()
