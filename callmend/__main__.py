from callmend.cli import main

main()
