def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run a tenth of each case")
    parser.addoption("--ours", action="store_true", help="leave the peers out")
    parser.addoption("--costs", action="store_true", help="measure threads, memory and scaling")
