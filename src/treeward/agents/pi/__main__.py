from treeward.agents.pi.child import main

main()
